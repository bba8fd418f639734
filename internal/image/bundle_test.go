package image

import (
	"bytes"
	"compress/zlib"
	"crypto/md5"
	"testing"

	"github.com/doorbell/doorbell/internal/test/must"
)

// bundleWithLLVM has clang-offload-bundler put the sample's entries together again.
func bundleWithLLVM(t *testing.T, flags ...string) []byte {
	t.Helper()
	return runTool(t, "", "clang-offload-bundler-22", append(flags, "--type=o", "--bundle-align=8", "--output=OUT",
		"--targets=host-x86_64-unknown-linux-gnu,hipv4-amdgcn-amd-amdhsa--gfx1030,hip-nvptx64-nvidia-cuda--sm_70",
		"--input="+tempFile(t, nil), "--input="+tempFile(t, sample(t, CodeObject).Data),
		"--input="+tempFile(t, sample(t, PTX).Data))...)
}

func TestBundlesAreExchangedWithLLVM(t *testing.T) {
	entries := []Entry{sample(t, CodeObject).Entry, sample(t, PTX).Entry}
	got, skipped, err := Entries(bundleWithLLVM(t))
	if err != nil || len(skipped) > 0 {
		t.Fatal(err, skipped)
	}
	wantEqual(t, "entries of LLVM's bundle", got, entries)

	ours := tempFile(t, WriteBundle(entries))
	for i, id := range []string{"hipv4-amdgcn-amd-amdhsa--gfx1030", "hip-nvptx64-nvidia-cuda--sm_70"} {
		data := runTool(t, "", "clang-offload-bundler-22", "--unbundle", "--type=o", "--input="+ours, "--targets="+id,
			"--output=OUT")
		wantEqual(t, id, data, entries[i].Data)
	}
}

func checkCompressed(t *testing.T, compressed []byte) {
	t.Helper()
	want := sample(t, CodeObject)
	m, err := Select(compressed, want.Target)
	if err != nil || !bytes.Equal(m.Data, want.Data) {
		t.Errorf("the code object did not come back: %v", err)
	}
	for i := 0; i < len(compressed)-8; i += 1 + i/8 {
		damaged := bytes.Clone(compressed)
		damaged[i] ^= 0x40
		if m, err := Select(damaged, want.Target); err == nil && !bytes.Equal(m.Data, want.Data) {
			t.Errorf("damage to byte %d went unnoticed", i)
		}
		if Use(compressed[:i]) {
			t.Errorf("the first %d bytes were accepted", i)
		}
	}
}

func TestCompressedBundlesFromLLVM(t *testing.T) {
	for _, version := range []byte{2, 3} {
		t.Setenv("COMPRESSED_BUNDLE_FORMAT_VERSION", string('0'+version))
		compressed := bundleWithLLVM(t, "--compress")
		wantEqual(t, "start", compressed[:5], append([]byte("CCOB"), version))
		checkCompressed(t, compressed)
	}
}

// Current LLVM writes neither version 1 nor, where it has zstd, zlib.
func firstCompressedFormat(plain []byte) []byte {
	sum := md5.Sum(plain)
	out := bytes.NewBuffer(encode([]byte("CCOB\x01\x00\x00\x00"), uint32(len(plain)), sum[:8]))
	w := zlib.NewWriter(out)
	must.Get(w.Write(plain))
	must.Do(w.Close())
	return out.Bytes()
}

func TestFirstCompressedFormat(t *testing.T) {
	compressed := firstCompressedFormat(must.ReadFile(t, "testdata/sample.bundle"))
	checkCompressed(t, compressed)

	_, _, err := Entries(patched(compressed, 8, uint32(3<<30)))
	wantError(t, err, "exceed the limit")
}
