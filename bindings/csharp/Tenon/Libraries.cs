using System.Reflection;
using System.Runtime.InteropServices;

namespace Tenon.Interop;

/// <summary>Finds the native libraries: those that came with the package, or else the system's.</summary>
internal static class Libraries
{
    public const string Core = "tenon";

    public static nint Load(string library, Assembly assembly, DllImportSearchPath? searchPath)
    {
        if (library != Core)
        {
            // The system's loader then takes this core by its name, and does not find a second one.
            Load(Core, assembly, searchPath);
        }
        string file = FileName(library);
        try
        {
            return NativeLibrary.Load(file, assembly, searchPath);
        }
        catch (DllNotFoundException exception)
        {
            throw new DllNotFoundException(
                $"Cannot load {file}, or a library that it needs. Use a Tenon package that has it for " +
                $"{RuntimeInformation.RuntimeIdentifier}, or put it on the system's library path.", exception);
        }
    }

    private static string FileName(string library) =>
        OperatingSystem.IsWindows() ? $"{library}.dll"
        : OperatingSystem.IsMacOS() ? $"lib{library}.1.dylib"
        : $"lib{library}.so.1";
}
