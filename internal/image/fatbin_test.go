package image

import (
	"bytes"
	"testing"

	"github.com/doorbell/doorbell/internal/test/must"
)

// The fat binaries in testdata are vendors.cu after
//
//	nvcc -fatbin -Xfatbin -compress-all -gencode arch=compute_70,code=[sm_70,compute_70] \
//		-gencode arch=compute_90a,code=sm_90a
//
// of CUDA 12.6, and after that release's -cubin for sm_90 and -ptx for sm_70, joined by CUDA 13.2's
//
//	fatbinary --compress-all --compress-mode size
const (
	lz4Fatbin  = "testdata/vendors.lz4.fatbin"
	zstdFatbin = "testdata/vendors.zstd.fatbin"
)

// The fields of a fat binary's first entry.
const (
	firstKind             = 16
	firstCompressedSize   = 32
	firstDecompressedSize = 72
)

// plainFatbin holds one entry that is not compressed.
func plainFatbin(kind uint16, data []byte) []byte {
	size := alignUp(uint64(len(data)), 8)
	out := encode(fatbinHeader{Version: 1, Size: 16, EntriesSize: 64 + size},
		fatbinEntryHeader{Kind: kind, Size: 64, PayloadSize: size}, data, make([]byte, size-uint64(len(data))))
	return patched(out, 0, []byte(fatbinMagic))
}

func TestFatbinGivesTheBestCubinElsePTX(t *testing.T) {
	for _, test := range []struct{ file, device, want string }{
		{lz4Fatbin, "sm_75", "sm_70 (cubin)"},
		{lz4Fatbin, "sm_86", "sm_70 (PTX)"},
		{lz4Fatbin, "sm_90", "sm_90a (cubin)"},
		{zstdFatbin, "sm_90", "sm_90 (cubin)"},
		{zstdFatbin, "sm_120", "sm_70 (PTX)"},
	} {
		m := must.Get(Select(must.ReadFile(t, test.file), mustTarget(test.device)))
		wantEqual(t, test.file+" on "+test.device, m.String(), test.want)
		wantEqual(t, "arguments", m.Kernel("_Z5storePicd").Args[:2], []Arg{
			{Kind: ArgPointerOrValue, Size: 8}, {Offset: 8, Size: 1},
		})
		wantEqual(t, "size of the global", m.Global("_ZN4blas6offsetE").Size, 4)
	}
	_, err := Select(must.ReadFile(t, zstdFatbin), mustTarget("gfx1030"))
	wantError(t, err, "no code for gfx1030: the image holds sm_90 (cubin), sm_70 (PTX)")
}

func TestPlainFatbin(t *testing.T) {
	ptx := sample(t, PTX).Data
	m, err := Select(plainFatbin(fatbinPTX, ptx), mustTarget("sm_90"))
	if err != nil || !bytes.Equal(m.Data, ptx) {
		t.Errorf("the PTX has changed, or: %v", err)
	}
}

func TestADamagedFatbinEntrySparesTheOthers(t *testing.T) {
	for _, file := range []string{lz4Fatbin, zstdFatbin} {
		for offset, want := range map[int]string{
			firstKind: "-dlto", firstCompressedSize + 2: "cut short", firstDecompressedSize + 3: "decompresses to",
		} {
			entries, skipped, err := Entries(patched(must.ReadFile(t, file), offset, byte(8)))
			if err != nil || len(entries) == 0 || len(skipped) != 1 {
				t.Fatalf("%s, byte %d: got %v, skipped %v, error %v", file, offset, entries, skipped, err)
			}
			wantError(t, skipped[0], want)
		}
		_, _, err := Entries(patched(must.ReadFile(t, file), firstDecompressedSize+4, byte(1)))
		wantError(t, err, "limit of 2 GiB")
	}
}

func TestScanFindsFatbins(t *testing.T) {
	lines, _ := scan(hostObject(t, "", ".nv_fatbin", must.ReadFile(t, zstdFatbin), must.ReadFile(t, zstdFatbin)))
	wantEqual(t, "parts", lines, []string{
		".nv_fatbin/fat binary 1/sm_90", ".nv_fatbin/fat binary 1/sm_70",
		".nv_fatbin/fat binary 2/sm_90", ".nv_fatbin/fat binary 2/sm_70",
	})
}
