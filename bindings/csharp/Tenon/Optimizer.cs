using System.Runtime.InteropServices;
using Tenon.Interop;

namespace Tenon;

public sealed unsafe partial class Optimizer
{
    /// <summary>
    /// Takes a step with the gradients that <paramref name="closure"/> computes, and gives the loss of
    /// its first call. It must clear the gradients, run the backward pass, and return the loss.
    /// </summary>
    /// <remarks>
    /// LBFGS calls it many times and the other algorithms once, each time in a
    /// <see cref="DisposeScope"/> of its own. After an exception, nothing has changed.
    /// </remarks>
    public double Step(Func<Tensor> closure)
    {
        ArgumentNullException.ThrowIfNull(closure);
        using var arguments = new Arguments();
        nuint user = Callbacks.Hold(closure);
        try
        {
            double loss;
            arguments.Check(
                Native.tn_optimizer_step_with_closure(arguments.Handle(this), &OnClosure, user, &loss));
            return loss;
        }
        finally
        {
            Callbacks.Drop(user);
        }
    }

    [UnmanagedCallersOnly]
    private static nint OnClosure(nuint user, double* loss) =>
        Callbacks.Run(user, (nint)loss, static (Func<Tensor> closure, nint loss) => *(double*)loss = closure().Item());
}
