package conformance

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

const vendorsSource = "../../image/testdata/vendors.cu"

// compileVendors runs a vendor's compiler on vendors.cu.
func (r *rig) compileVendors(compiler string, flags ...string) []byte {
	r.Helper()
	out := filepath.Join(r.TempDir(), "image")
	testenv.Run(r, "", compiler, append(flags, "-o", out, vendorsSource)...)
	return must.ReadFile(r, out)
}

// useVendors runs vendors.cu by its C++ names.
func (r *rig) useVendors(image []byte) {
	r.program = r.load(image)
	offset := global[int32](r.program, "blas::offset")
	holds(r, offset, 7)
	r.run(r.q, "store", global[int32](r.program, "offset"), int8(3), 7.0)

	floats, ints, grid := upload[float32](r, 1, 2), upload[int32](r, 1, 2), doorbell.Cover(2, 32)
	must.OK(r, r.q.Launch(r.ctx, r.kernel("scale<float,2>"), grid, floats, floats, uint32(2)))
	must.OK(r, r.q.Launch(r.ctx, r.kernel("blas::scale(int *, const int *, unsigned)"), grid, ints, ints, uint32(2)))
	holds(r, floats, 12, 14)
	holds(r, ints, 13, 16)

	r.fails(errorOf(r.program.Kernel("scale")), doorbell.ErrInvalidArgument, "scale<float, 2>", "scale<int, 3>")
	r.fails(errorOf(r.program.Kernel("stor")), doorbell.ErrNotFound, "store(int*, char, double)")
	r.fails(errorOf(doorbell.Global[int32](r.program, "ofset")), doorbell.ErrNotFound, "blas::offset")
	store := r.kernel("store")
	r.fails(r.q.Launch(r.ctx, store, one, offset, int8(3)), doorbell.ErrInvalidArgument, "store(int*", "takes 3")
	r.fails(r.q.Launch(r.ctx, store, one, offset, int32(3), 7.0), doorbell.ErrInvalidArgument, "argument 2")
	r.fails(r.q.Launch(r.ctx, store, one, offset, offset, 7.0), doorbell.ErrInvalidArgument, "argument 2")
}

func TestHipccBundle(t *testing.T) {
	hipcc := testenv.Tool(t, "hipcc")
	var image []byte
	onEach(t, func(r *rig) {
		if processor, _, _ := strings.Cut(r.dev.Info().Target, ":"); processor != "gfx1030" && processor != "gfx90a" {
			r.Skip("the bundle is for gfx1030 and gfx90a")
		}
		if image == nil {
			image = r.compileVendors(hipcc, "--genco", "--offload-arch=gfx90a", "--offload-arch=gfx1030")
		}
		r.useVendors(image)
	})
}

func TestCompressedFatbins(t *testing.T) {
	onEach(t, func(r *rig) {
		for _, method := range []string{"lz4", "zstd"} {
			image := must.ReadFile(r, "../../image/testdata/vendors."+method+".fatbin")
			if r.device == "cuda" {
				r.useVendors(image)
			} else {
				r.fails(r.dev.Fits(image), doorbell.ErrInvalidImage, "sm_70 (PTX)", "(cubin)")
			}
		}
	})
}

func TestNvccOutputs(t *testing.T) {
	for name, flags := range map[string]string{
		"ptx":        "-ptx -lineinfo",
		"cubin":      "-cubin -arch=native",
		"fatbin":     "-fatbin -arch=native",
		"fatbin-ptx": "-fatbin -gencode arch=compute_75,code=compute_75",
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, target{name: "cuda", device: "cuda"})
			nvcc, err := exec.LookPath("nvcc")
			if err != nil {
				t.Skip("needs nvcc")
			}
			r.useVendors(r.compileVendors(nvcc, strings.Fields(flags)...))
		})
	}
}
