using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using Tenon.Interop;

namespace Tenon;

public unsafe partial class Tensor
{
    /// <summary>
    /// Gives a view, as Python's indexing does: <c>x[0, .., 1..^1]</c>. A number selects and drops
    /// its dimension, and a range keeps it. Assigning copies into the view.
    /// </summary>
    [IndexerName("At")]
    public Tensor this[params TensorIndex[] indices]
    {
        get
        {
            ArgumentNullException.ThrowIfNull(indices);
            ArgumentOutOfRangeException.ThrowIfZero(indices.Length);
            using var scope = new DisposeScope();
            var view = this;
            // From the last, so that a dropped dimension does not renumber those still to come.
            for (int dim = indices.Length - 1; dim >= 0; dim--)
            {
                view = indices[dim].Apply(view, dim);
            }
            return view.MoveToOuterScope();
        }
        set
        {
            using var view = this[indices];
            view.CopyInPlace(value);
        }
    }

    /// <summary>Copies row-major values into a new tensor. Fails unless they fill it exactly.</summary>
    public static Tensor Create<T>(ReadOnlySpan<T> values, ReadOnlySpan<long> sizes, Device? device = null)
        where T : unmanaged
    {
        using var arguments = new Arguments();
        nint result;
        fixed (T* data = values)
        fixed (long* sizesPointer = sizes)
        {
            arguments.Check(Native.tn_tensor_create(data, Element<T>.Bytes(values.Length), sizesPointer,
                (nuint)sizes.Length, Element<T>.Dtype, arguments.Optional(device), &result));
        }
        return new(result);
    }

    /// <summary>Copies row-major values into a new tensor. Fails unless they fill it exactly.</summary>
    public static Tensor Create<T>(T[] values, ReadOnlySpan<long> sizes, Device? device = null) where T : unmanaged =>
        Create(new ReadOnlySpan<T>(values), sizes, device);

    /// <summary>Copies the elements out, in logical order. Their type and number must match.</summary>
    public void CopyTo<T>(Span<T> destination) where T : unmanaged
    {
        Element<T>.Require(Dtype);
        using var arguments = new Arguments();
        fixed (T* data = destination)
        {
            arguments.Check(Native.tn_tensor_read(arguments.Handle(this), data, Element<T>.Bytes(destination.Length)));
        }
        if (typeof(T) == typeof(bool))
        {
            // Any byte but 0 is true in a tensor, but only 1 equals true in .NET.
            foreach (ref byte flag in MemoryMarshal.Cast<T, byte>(destination))
            {
                flag = Math.Min(flag, (byte)1);
            }
        }
    }

    /// <summary>Overwrites the elements, in logical order. Their type and number must match.</summary>
    public void CopyFrom<T>(ReadOnlySpan<T> source) where T : unmanaged
    {
        Element<T>.Require(Dtype);
        using var arguments = new Arguments();
        fixed (T* data = source)
        {
            arguments.Check(Native.tn_tensor_write(arguments.Handle(this), data, Element<T>.Bytes(source.Length)));
        }
    }

    /// <summary>Copies the elements into a new array, in logical order. Their type must match.</summary>
    public T[] ToArray<T>() where T : unmanaged
    {
        var values = new T[Numel];
        CopyTo<T>(values);
        return values;
    }

    /// <summary>
    /// Locks the memory of a contiguous CPU tensor, and lends it without a copy. Until the mapping is
    /// disposed, calls that write it are <see cref="ErrorCode.Busy"/>; with
    /// <see cref="Access.ReadWrite"/> so are calls that read it.
    /// </summary>
    public TensorMapping<T> Map<T>(Access access = Access.Read) where T : unmanaged
    {
        using var arguments = new Arguments();
        nint mapping;
        arguments.Check(Native.tn_tensor_map(arguments.Handle(this), access, &mapping));
        int length;
        try
        {
            // Only now can no other thread cast the tensor, which would change its size in bytes.
            Element<T>.Require(Dtype);
            length = IsContiguous()
                ? checked((int)Numel)
                : throw new InvalidOperationException("A span needs row-major memory. Map the result of Contiguous().");
        }
        catch
        {
            Native.tn_mapping_destroy(mapping);
            throw;
        }
        return new TensorMapping<T>(mapping, length, access);
    }
}

/// <summary>A position or a range along one dimension. Numbers, <c>^1</c> and <c>1..3</c> convert to it.</summary>
public readonly struct TensorIndex
{
    private readonly long position;
    private readonly Range? range;

    private TensorIndex(long position, Range? range) => (this.position, this.range) = (position, range);

    /// <summary>A position. A negative one counts from the end.</summary>
    public static implicit operator TensorIndex(long position) => new(position, null);

    /// <summary>A position, from the start or the end.</summary>
    public static implicit operator TensorIndex(Index index) => new(Offset(index), null);

    /// <summary>A range, which is cut to the dimension's size.</summary>
    public static implicit operator TensorIndex(Range range) => new(0, range);

    internal Tensor Apply(Tensor tensor, long dim) => range is { } bounds
        ? tensor.Slice(dim, Offset(bounds.Start), Offset(bounds.End), 1)
        : tensor.Select(dim, position);

    private static long Offset(Index index) =>
        !index.IsFromEnd ? index.Value : index.Value == 0 ? long.MaxValue : -index.Value;
}

/// <summary>
/// A tensor's memory, locked and lent as a span, which is valid until the mapping is disposed. The
/// collector never ends a mapping, since it cannot tell whether the span is still in use.
/// </summary>
public sealed unsafe class TensorMapping<T> : TenonHandle where T : unmanaged
{
    private readonly int length;
    private readonly Access access;
    private GCHandle root;

    internal TensorMapping(nint owned, int length, Access access) : base(owned)
    {
        this.length = length;
        this.access = access;
        root = GCHandle.Alloc(this);
    }

    /// <summary>The elements, in row-major order.</summary>
    public ReadOnlySpan<T> ReadOnlySpan => Elements();

    /// <summary>The elements, for writing. It needs <see cref="Access.ReadWrite"/>.</summary>
    public Span<T> Span => access == Access.ReadWrite
        ? Elements()
        : throw new InvalidOperationException("The mapping is read-only. Map with Access.ReadWrite.");

    private protected override void Destroy()
    {
        Native.tn_mapping_destroy(handle);
        if (root.IsAllocated)
        {
            root.Free();
        }
    }

    private Span<T> Elements()
    {
        using var arguments = new Arguments();
        return new(Native.tn_mapping_data(arguments.Handle(this)), length);
    }
}
