using System.Runtime.CompilerServices;

namespace Tenon.Tests;

internal sealed class Residual(long width) : UserModule
{
    protected override void Build(Module self)
    {
        self.RegisterModule("linear", new Linear(width, width));
        self.RegisterParameter("gain", Tensor.Ones([width]));
    }

    protected override Tensor Forward(ModuleCall pass, Tensor input) =>
        input + pass.GetParameter("gain") * pass.Forward("linear", input).Tanh();
}

internal sealed class Cube : UserFunction
{
    protected override Tensor[] Forward(FunctionContext context, Tensor?[] inputs)
    {
        context.Save(inputs[0]!);
        return [inputs[0]!.Pow(3)];
    }

    protected override Tensor?[] Backward(FunctionContext context) =>
        [3 * context.Saved(0).Square() * context.GradOutput(0)];
}

internal sealed class Lambda(Lambda.Body body, bool traceable = false) : UserModule
{
    public delegate Tensor Body(ModuleCall pass, Tensor input);

    protected override bool IsTraceable => traceable;

    protected override Tensor Forward(ModuleCall pass, Tensor input) => body(pass, input);
}

internal static class UserCodeTests
{
    private sealed class Pair : UserModule
    {
        protected override string OptionsText => "offset=5";

        protected override bool HasShapeRule => true;

        protected override void Build(Module self) => self.RegisterBuffer("offset", Tensor.Empty([1]));

        protected override void Reset(Module self, Generator? generator) => self.GetBuffer("offset").FillInPlace(5);

        protected override Tensor[] ForwardMany(ModuleCall pass, Tensor?[] inputs) =>
            [inputs[0] ?? pass.GetBuffer("offset"), -inputs[1]!];

        protected override (Shape Shape, Dtype Dtype)[] OutputShapes(ModuleCall pass, Shape?[] inputs) =>
            [(new Shape([inputs[0]!.Get(0) * 2]), Dtype.Float32)];
    }

    private sealed class Transformer : UserModule
    {
    }

    private sealed class FailingGradient(Exception thrown) : UserFunction
    {
        protected override Tensor[] Forward(FunctionContext context, Tensor?[] inputs) => [inputs[0]! + 1];

        protected override Tensor?[] Backward(FunctionContext context) => throw thrown;
    }

    private sealed class SpeechlessException : Exception
    {
        public override string Message => throw new NotSupportedException();
    }

    public static void AUsersModuleTrainsSavesAndLoads()
    {
        Module model = new Residual(2);
        var optimizer = new Optimizer(new AdamOptions(0.05), model);
        var x = Tensor.Randn([16, 2]);
        for (int i = 0; i < 100; i++)
        {
            optimizer.ZeroGrad();
            Functional.MseLoss(model.Forward(x), x + 0.5).Backward();
            optimizer.Step();
        }
        using var folder = new TemporaryFolder();
        model.Save(folder.File("model"));
        Module fresh = new Residual(2);
        fresh.Load(folder.File("model"));
        Assert.Close(x + 0.5, fresh.Infer(x), 0.05);
    }

    public static void ACloneUsesItsOwnParameters()
    {
        var definition = new Residual(2);
        Module model = definition;
        var clone = model.Clone();
        var x = Tensor.Ones([1, 2]);
        var before = model.Infer(x);
        Init.Constant(clone.GetParameter("gain"), 0);
        Assert.Close(before, model.Infer(x), 0);
        model.Dispose();
        Assert.Values([1, 1], clone.Infer(x));
        Assert.Equal<UserModule?>(definition, clone.Definition);
        Assert.Equal(null, clone.GetModule("linear").Definition);
    }

    public static void AUsersModuleIsNotTheLayerOfItsName()
    {
        var clone = new Transformer().ToModule().Clone();
        Assert.Equal(("Transformer", typeof(Module)), (clone.TypeName, clone.GetType()));
    }

    public static void EveryOverrideIsUsed()
    {
        Module pair = new Pair();
        var outputs = pair.ForwardMany(null, Tensor.Ones([1]));
        Assert.Values([5, -1], Tensor.Cat(outputs));
        pair.GetBuffer("offset").FillInPlace(0);
        pair.Reset(new Generator(1));
        Assert.Values([5], pair.GetBuffer("offset"));
        Assert.Items([6L], pair.OutputShape(new Shape([3])).Sizes!);
        Assert.Equal("Pair(offset=5)", pair.ToString());
        Assert.Fails(ErrorCode.InvalidArgument, "one input", () => new Residual(1).ToModule().ForwardMany(outputs));
    }

    public static void OnlyATraceableModuleIsReplayed()
    {
        foreach (bool traceable in (bool[])[false, true])
        {
            int runs = 0;
            Module model = new Lambda((pass, x) => x * (pass.IsTraining ? runs : Math.Sign(++runs) + 1), traceable);
            for (int i = 0; i < 5; i++)
            {
                Assert.Values([2], model.Infer(Tensor.Ones([1])));
            }
            Assert.Equal(traceable, runs < 5);
        }
    }

    public static void AForwardPassLeavesOnlyItsResult()
    {
        Module model = new Residual(2);
        var x = Tensor.Ones([1, 2]);
        var y = model.Forward(x);
        Assert.LiveHandles(3);
        Assert.True(y.RequiresGrad && !x.IsClosed && !model.IsClosed);
    }

    public static void AnExceptionComesOutAsItself()
    {
        foreach (var thrown in (Exception[])[new TimeoutException("mine\0\ud800"), new SpeechlessException()])
        {
            Module outer = new Lambda((pass, x) => pass.Forward("inner", x));
            outer.RegisterModule("inner", new Sequential(new Lambda((pass, x) => throw thrown)));
            Assert.True(ReferenceEquals(thrown, Assert.Throws<Exception>(() => outer.Forward(Tensor.Ones([1])))));
            Assert.True(thrown.StackTrace!.Contains("Lambda.Forward"));
        }
        Assert.Throws<ArgumentNullException>(() => new Lambda((pass, x) => null!).ToModule().Forward(Tensor.Ones([1])));
    }

    public static void AUsersFunctionGivesItsGradient()
    {
        var x = Tensor.Create([1f, 2], [2]);
        x.RequiresGrad = true;
        var y = new Cube().Apply(x)[0];
        Assert.CollectGarbage();
        y.Sum().Backward();
        Assert.Values([1, 8], y);
        Assert.Values([3, 12], x.Grad);

        var thrown = new TimeoutException();
        Assert.Equal(thrown, Assert.Throws<TimeoutException>(() => new FailingGradient(thrown).Apply(x)[0].Sum().Backward()));
    }

    public static void AParentKeepsAUsersModuleAliveAndNoLonger()
    {
        var parent = new Sequential();
        var definition = AppendResidual(parent);
        Assert.CollectGarbage();
        Assert.Items([1L, 2], parent.Forward(Tensor.Ones([1, 2])).Detach().Sizes);
        Assert.True(definition.IsAlive);
        parent.Dispose();
        Assert.CollectGarbage();
        Assert.True(!definition.IsAlive);
    }

    public static void AnAbandonedUsersModuleIsCollected()
    {
        var definition = AppendResidual(null);
        Assert.CollectGarbage();
        Assert.True(!definition.IsAlive);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static WeakReference AppendResidual(Sequential? parent)
    {
        var definition = new Residual(2);
        (parent ?? new Sequential()).Append(definition);
        return new(definition);
    }
}
