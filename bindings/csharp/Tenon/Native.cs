using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

// A bool is then one byte, as in C, and no call needs a marshalling stub.
[assembly: DisableRuntimeMarshalling]

namespace Tenon.Interop;

/// <summary>
/// The C API as it is. A handle is an <see cref="nint"/>, and a call that can fail returns an error
/// to destroy, or zero. Each library is loaded when one of its functions is first called.
/// </summary>
public static partial class Native
{
    private const string CoreLibrary = Libraries.Core;
    private const string OnnxLibrary = "tenon_onnx";
    private const string MpiLibrary = "tenon_mpi";
    private const string SegmentLibrary = "tenon_segment";
    private const string PretrainedLibrary = "tenon_pretrained";

    static Native() => NativeLibrary.SetDllImportResolver(typeof(Native).Assembly, Libraries.Load);
}
