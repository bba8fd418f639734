package image

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

func Samples(tb testing.TB) [][]byte {
	tb.Helper()
	return [][]byte{
		sample(tb, CodeObject).Data, sample(tb, PTX).Data, sample(tb, Cubin).Data, []byte(handWrittenPTX),
		must.ReadFile(tb, "testdata/sample.bundle"), must.ReadFile(tb, lz4Fatbin), must.ReadFile(tb, zstdFatbin),
	}
}

// Use does with an image what a back end would, trusting what this package promises of its results.
func Use(data []byte) (accepted bool) {
	entries, _, _ := Entries(data)
	for _, e := range entries {
		m, err := e.Parse()
		if err != nil {
			continue
		}
		accepted = true
		for _, k := range m.Kernels {
			block := make([]byte, k.ArgsSize)
			for _, a := range k.Args {
				clear(block[a.Offset:][:a.Size])
			}
			for _, a := range k.Hidden {
				clear(block[a.Offset:][:a.Size])
			}
		}
		if m.Format != CodeObject || m.LoadSize > 1<<20 {
			continue
		}
		_, _ = m.Functions() // the symbol table may be damaged
		memory := make([]byte, m.LoadSize)
		_ = m.Load(memory, 1<<40, nil) // a symbol may have become undefined
		for _, k := range m.Kernels {
			clear(memory[k.DescriptorAddr:][:DescriptorSize])
			clear(memory[k.CodeAddr:][:4])
		}
		for _, g := range m.Globals {
			clear(memory[g.Addr:][:g.Size])
		}
	}
	return accepted
}

func TestDamageNeitherPanicsNorAllocatesWildly(t *testing.T) {
	const rounds = 1500
	random := rand.New(rand.NewPCG(1, 2))
	extremes := []byte{0, 1, 0x7f, 0x80, 0xdb, 0xdd, 0xdf, 0xff} // with MessagePack's codes for huge values
	for i, whole := range Samples(t) {
		allocated := testenv.AllocatedBy(func() {
			for range rounds {
				data := bytes.Clone(whole)
				for range 1 + random.IntN(4) {
					data[random.IntN(len(data))] = extremes[random.IntN(len(extremes))]
				}
				Use(data)
			}
		})
		if mean := allocated / rounds; mean > 1<<19 {
			t.Errorf("sample %d of %d bytes: reading it damaged allocates %d bytes", i, len(whole), mean)
		}
	}
}

func TestBinaryImagesThatAreCutShortAreRefused(t *testing.T) {
	for i, whole := range Samples(t) {
		for size := len(whole) - 1; size >= 0; size -= 13 {
			if Use(whole[:size]) && Detect(whole) != PTX {
				t.Errorf("sample %d is accepted with %d of its %d bytes", i, size, len(whole))
			}
		}
	}
}

func TestDamagedMetadata(t *testing.T) {
	for want, damage := range map[string][]byte{
		"damaged metadata": []byte("\x81\xaeamdhsa.kernels\xdd\xff\xff\xff\xff"),
		"is nil":           []byte("\x81\xaeamdhsa.kernels\x91\xc0"),
	} {
		data := sample(t, CodeObject).Data
		_, err := Parse(patched(data, bytes.Index(data, []byte("\xaeamdhsa.kernels"))-1, damage))
		wantError(t, err, want)
	}
}
