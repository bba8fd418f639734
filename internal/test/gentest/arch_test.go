package gentest

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/image"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testrig"
)

func TestWorkForNewerCardsRuns(t *testing.T) {
	testrig.OnEveryDevice(t, nil, func(r rig) {
		ctx, sm := r.Context(), math.MaxInt
		_, _ = fmt.Sscanf(r.Device.Info().Target, "sm_%d", &sm)
		if sm < 90 {
			r.Skip("the card is older than some of the work")
		}
		p, out := must.Get(LoadArch(ctx, r.Device)), testrig.Pinned[int32](r, 0, 0)
		if r.Finish(p.Always(ctx, r.Queue, one, out)); !slices.Equal(out.Host(), []int32{1, 2}) {
			r.Errorf("got %v, want [1 2]", out.Host())
		}

		const two, six = 0x4000, 0x40c0
		x := testrig.Pinned[uint16](r, two)
		r.Finish(errors.Join(p.Globals.Gain.Fill(ctx, r.Queue, 3), p.Amplify(ctx, r.Queue, one, x)))
		if got := x.Host()[0]; got != six {
			r.Errorf("got %#x, want %#x", got, six)
		}

		if err := p.Prefetching(ctx, r.Queue, one, out); sm == math.MaxInt {
			if !errors.Is(err, doorbell.ErrNotFound) || p.Kernels.Prefetching != nil {
				r.Errorf("NVIDIA's kernel on another device: got %v, want ErrNotFound", err)
			}
		} else if r.Finish(err); out.Host()[1] != 1 {
			r.Errorf("got %v, want [1 1]", out.Host())
		}
	})
}

func TestOlderCardsKeepTheirCode(t *testing.T) {
	for card, want := range map[string]int{"sm_70": 1, "sm_75": 1, "sm_86": 3} {
		if module := must.Get(image.Select(bundleOfArch, image.Target{Processor: card})); len(module.Kernels) != want {
			t.Errorf("%s gets %d kernels, want %d", card, len(module.Kernels), want)
		}
	}
}
