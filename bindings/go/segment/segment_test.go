package segment_test

import (
	"context"
	"testing"

	"tenon.invalid/tenon"
	"tenon.invalid/tenon/internal/check"
	"tenon.invalid/tenon/segment"
)

func TestVoxelsInMemoryBecomeAMask(t *testing.T) {
	s := check.Scope(t)
	ctx, cancel := context.WithCancel(context.Background())
	voxels := tenon.FromSlice(s, []float32{-1, 2, 3, -4}, 1, 2, 2)
	scan := check.Must(segment.NewVolume(s, voxels, 10, 0, 0, 0, 0, 10, 0, 0, 0, 0, 10, 0))
	segmenter := check.Must(segment.NewSegmenter(s, tenon.NewIdentity(s), "RAS", 2, 2, 2))

	mask := check.Must(segmenter.Segment(ctx, s, scan))
	check.Values(t, mask.Voxels(s).ToDType(s, tenon.Float32), 0, 1, 1, 0)
	check.Equal(t, check.Must(mask.Milliliters())[1], 2.0)
	cancel()
	_, err := segmenter.Segment(ctx, s, scan)
	check.Fails(t, err, context.Canceled, "")
}
