package conformance

import (
	"context"
	"fmt"
	"testing"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/test/must"
)

type cuBLAS struct {
	create    func(handle *uintptr) int32
	destroy   func(handle uintptr) int32
	setStream func(handle, stream uintptr) int32
	scale     func(handle uintptr, n int32, alpha unsafe.Pointer, x uint64, stride int32) int32
}

func openCuBLAS(r *rig) *cuBLAS {
	for _, name := range []string{"libcublas.so.13", "libcublas.so.12"} {
		if lib, err := purego.Dlopen(name, purego.RTLD_NOW); err == nil {
			var b cuBLAS
			purego.RegisterLibFunc(&b.create, lib, "cublasCreate_v2")
			purego.RegisterLibFunc(&b.destroy, lib, "cublasDestroy_v2")
			purego.RegisterLibFunc(&b.setStream, lib, "cublasSetStream_v2")
			purego.RegisterLibFunc(&b.scale, lib, "cublasSscal_v2")
			return &b
		}
	}
	r.Skip("cuBLAS is not installed")
	return nil
}

func cuBLASError(status int32) error {
	if status != 0 {
		return fmt.Errorf("cuBLAS status %d", status)
	}
	return nil
}

func TestCuBLASRunsInQueueOrder(t *testing.T) {
	onEach(t, func(r *rig) {
		if r.dev.Info().Backend != "cuda" {
			r.fails(r.q.Native(r.ctx, func(context.Context, doorbell.Handles) error { return nil }), doorbell.ErrUnsupported)
			return
		}
		var handle uintptr
		blas, minusOne := openCuBLAS(r), float32(-1)
		must.OK(r, r.q.Native(r.ctx, func(context.Context, doorbell.Handles) error {
			return cuBLASError(blas.create(&handle))
		}))

		x, y, want := upload[float32](r, 1, 2), upload[float32](r, 0, 0), float32(0)
		negate := func() {
			must.OK(r, r.q.Native(r.ctx, func(_ context.Context, h doorbell.Handles) error {
				if err := cuBLASError(blas.setStream(handle, h.Stream)); err != nil {
					return err
				}
				return cuBLASError(blas.scale(handle, int32(y.Len()), unsafe.Pointer(&minusOne), y.Addr(), 1))
			}, y))
			want = -want
		}
		saxpy := r.kernel("saxpy")
		add := func(launches int) {
			for i := range launches {
				must.OK(r, r.q.Launch(r.ctx, saxpy, doorbell.Cover(2, 2), y, x, float32(i%7), uint32(2)))
				want += float32(i % 7)
			}
		}
		for round := range 20 {
			add(50 * round)
			negate()
		}
		holds(r, y, want, 2*want)

		// It does not wait for earlier work, and events wait for it.
		open := r.block(r.q)
		add(100)
		negate()
		after := r.record(r.q)
		r.pending(after)
		open()
		must.OK(r, after.Sync(r.ctx))
		r.q = r.queue()
		holds(r, y, want, 2*want)

		must.OK(r, r.q.Native(r.ctx, func(context.Context, doorbell.Handles) error {
			return cuBLASError(blas.destroy(handle))
		}))
	})
}
