// The twin of app.c.
using Tenon;

using var scope = new DisposeScope();
var x = Tensor.Create([1f, 2, 3, 4], [2, 2]);
var model = new Linear(2, 1);
Init.Constant(model.GetParameter("weight"), 0.5);
Init.Constant(model.GetParameter("bias"), 0);
var optimizer = new Optimizer(new SgdOptions(0.0625), model);
Functional.MseLoss(model.Forward(x), Tensor.Create([1f, 2], [2, 1])).Backward();
optimizer.Step();
model.Save("modèle 模型.safetensors");
PrintInference("trained", Module.Open("modèle 模型.safetensors"), x);

var a = Tensor.Create([100000001.0, 2, 3, 4], [2, 2]);
double[] square = a.Matmul(a).ToArray<double>();
Console.WriteLine($"product {square[1]} {square[2]}");

PrintInference("onnx", Onnx.Open("model.onnx"), Tensor.Create([-8f, 3], [2]));

Action[] loads = [() => Volume.Load("missing.nii"), () => Tokenizer.Load("missing.json")];
Console.WriteLine($"missing {loads.Count(IsMissing)}");

static void PrintInference(string label, Module model, Tensor x)
{
    float[] y = model.Infer(x).ToArray<float>();
    Console.WriteLine($"{label} {y[0]:F4} {y[1]:F4}");
}

static bool IsMissing(Action load)
{
    try
    {
        load();
        return false;
    }
    catch (TenonException exception)
    {
        return exception.Code == ErrorCode.IO;
    }
}
