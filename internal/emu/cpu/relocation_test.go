package cpu

import (
	"bytes"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/image"
	"github.com/doorbell/doorbell/internal/test/must"
)

// The kernels read globals, call through pointers and use the global data share.
func TestGeneratedCodeDoesNotDependOnWhereItsImageIs(t *testing.T) {
	if len(Engines()) == 1 {
		t.Skip("this machine has no code generator")
	}
	bundle := must.ReadFile(t, "testdata/progress.bundle")
	first, second := compileAll(t, bundle), compileAll(t, bundle)
	for kernel, code := range first {
		if len(code) == 0 || !bytes.Equal(code, second[kernel]) {
			t.Errorf("%s: %d and %d bytes of code, which differ", kernel, len(code), len(second[kernel]))
		}
	}
}

// compileAll loads an image at a new address, on a new GPU, and returns the code generated for each kernel.
func compileAll(t *testing.T, bundle []byte) map[string][]byte {
	t.Helper()
	g, err := New(Config{Memory: new(mem.Table)})
	must.OK(t, err)
	m, err := image.Select(bundle, g.target)
	must.OK(t, err)
	loaded, err := mem.Map(m.LoadSize)
	must.OK(t, err)
	t.Cleanup(func() { g.Close(); must.OK(t, mem.Unmap(loaded)) })
	base := mem.AddressOf(loaded)
	must.OK(t, m.Load(loaded, base, nil))
	for _, segment := range m.Segments {
		if segment.Executable {
			g.LoadCode(base+segment.Addr, segment.Size)
		}
	}
	generated := map[string][]byte{}
	for _, k := range m.Kernels {
		descriptor := image.ReadDescriptor(mem.At[[image.DescriptorSize]byte](base + k.DescriptorAddr))
		key := entryKey(g.processor, base+k.DescriptorAddr, &descriptor)
		key.rowLanes = 1
		p, err := g.code.find(key.pc).program(t.Context(), key, k.Name)
		must.OK(t, err)
		generated[k.Name] = p.program.Code()
	}
	return generated
}
