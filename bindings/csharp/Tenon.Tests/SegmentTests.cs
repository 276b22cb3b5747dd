namespace Tenon.Tests;

internal static class SegmentTests
{
    public static void VoxelsInMemoryBecomeAMask()
    {
        var scan = new Volume(Tensor.Create([-1f, 2, 3, -4], [1, 2, 2]), [10, 0, 0, 0, 0, 10, 0, 0, 0, 0, 10, 0]);
        var segmenter = new Segmenter(new Identity(), "RAS", [2, 2, 2]) { Step = 0.5 };

        var mask = segmenter.Segment(scan);

        Assert.Values([0, 1, 1, 0], mask.Voxels().ToDtype(Dtype.Float32));
        Assert.Equal(2.0, mask.Milliliters[1]);
        Assert.Fails(ErrorCode.IO, "no such folder", () => Segmenter.Open("absent", []));
    }
}
