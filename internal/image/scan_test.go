package image

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/test/must"
)

// scan returns a line for each part, and the entries of those that can be read.
func scan(data []byte) (lines []string, entries []Entry) {
	for part := range Scan(bytes.NewReader(data), int64(len(data))) {
		line := strings.Join(append(part.Origin, part.Target.String()), "/")
		if e, err := part.Read(); err != nil {
			line += ": " + err.Error()
		} else {
			entries = append(entries, e)
		}
		lines = append(lines, line)
	}
	return lines, entries
}

// hostObject assembles an object file that has some files in one section, aligned as HIP's are.
func hostObject(t *testing.T, preamble, section string, files ...[]byte) []byte {
	t.Helper()
	source := fmt.Sprintf("%s\n.section %q,\"a\"\n", preamble, section)
	for _, data := range files {
		source += fmt.Sprintf(".p2align 12\n.incbin %q\n.byte 0\n", tempFile(t, data))
	}
	return runTool(t, source, "llvm-mc-22", "--triple=x86_64-linux-gnu", "--filetype=obj", "-o", "OUT")
}

func offloadBinary(t *testing.T) []byte {
	t.Helper()
	image := func(data []byte, triple, arch string) string {
		return fmt.Sprintf("--image=file=%s,triple=%s,arch=%s,kind=openmp", tempFile(t, data), triple, arch)
	}
	return runTool(t, "", "llvm-offload-binary-22", "-o", "OUT",
		image(sample(t, CodeObject).Data, amdTriple, "gfx1030"), image([]byte("BC\xc0\xde"), amdTriple, "gfx90a:xnack-"))
}

func TestScanFindsEveryBundleOfALibrary(t *testing.T) {
	plain := bundleWithLLVM(t)
	t.Setenv("COMPRESSED_BUNDLE_FORMAT_VERSION", "3")
	first := firstCompressedFormat(plain)
	lines, entries := scan(hostObject(t, "", ".hip_fatbin", plain, first, first, bundleWithLLVM(t, "--compress"), plain))

	var want []string
	for i, kind := range []string{"bundle", "compressed bundle", "compressed bundle", "compressed bundle", "bundle"} {
		for _, target := range []string{"gfx1030", "sm_70"} {
			want = append(want, fmt.Sprintf(".hip_fatbin/%s %d/%s", kind, i+1, target))
		}
	}
	wantEqual(t, "parts", lines, want)
	wantEqual(t, "entries", entries, slices.Repeat([]Entry{sample(t, CodeObject).Entry, sample(t, PTX).Entry}, 5))
}

func TestScanReadsOffloadBinaries(t *testing.T) {
	lines, entries := scan(hostObject(t, "", ".llvm.offloading", offloadBinary(t)))
	wantEqual(t, "entries", entries, []Entry{sample(t, CodeObject).Entry})
	const want = ".llvm.offloading/offload binary 2/gfx90a:xnack-: LLVM bitcode is not supported"
	if len(lines) != 2 || !strings.HasPrefix(lines[1], want) {
		t.Errorf("got %q, want the second to start with %q", lines, want)
	}
}

func TestScanCountsSectionsBeyondTheHeadersField(t *testing.T) {
	const many = ".macro s\n.section .text.\\@\n.endm\n.rept 66000\ns\n.endr"
	_, entries := scan(hostObject(t, many, ".hip_fatbin", must.ReadFile(t, "testdata/sample.bundle")))
	wantEqual(t, "entries", len(entries), 2)
}

func archive(t *testing.T, format string, object []byte) []byte {
	t.Helper()
	args := []string{"rc", "--format=" + format, "OUT"}
	for _, member := range []struct {
		name string
		data []byte
	}{{"notes.txt", []byte("odd")}, {"a.o", object}, {"a name that is rather long.o", object}} {
		path := filepath.Join(t.TempDir(), member.name)
		must.OK(t, os.WriteFile(path, member.data, 0o600))
		args = append(args, path)
	}
	return runTool(t, "", "llvm-ar-22", args...)
}

func TestScanReadsArchives(t *testing.T) {
	object := hostObject(t, "", ".hip_fatbin", WriteBundle([]Entry{sample(t, CodeObject).Entry}))
	for _, format := range []string{"gnu", "bsd"} {
		lines, _ := scan(archive(t, format, object))
		wantEqual(t, format, lines,
			[]string{"a.o/.hip_fatbin/bundle 1/gfx1030", "a name that is rather long.o/.hip_fatbin/bundle 1/gfx1030"})
	}
}

func TestScanSurvivesDamage(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	object := hostObject(t, "", ".hip_fatbin", bundleWithLLVM(t, "--compress"), offloadBinary(t))
	for _, whole := range [][]byte{
		object, archive(t, "gnu", object), offloadBinary(t), sampleOffloadBinary2(t), bundleWithLLVM(t),
	} {
		for range 300 {
			data := bytes.Clone(whole)
			for range 1 + random.IntN(4) {
				at := random.IntN(256) // where the headers are
				data[[]int{at, len(data) - 1 - at, random.IntN(len(data))}[random.IntN(3)]] = byte(random.IntN(3) * 0x7f)
			}
			scan(data)
		}
		lines, _ := scan(whole[:len(whole)*2/3])
		if !strings.Contains(strings.Join(lines, "\n"), "cut short") {
			t.Errorf("a file that is cut short gave %q", lines)
		}
	}
}

func TestScanStopsWhenAsked(t *testing.T) {
	data := bytes.Repeat(must.ReadFile(t, "testdata/sample.bundle"), 2)
	for part := range Scan(bytes.NewReader(data), int64(len(data))) {
		wantEqual(t, "target", part.Target.Processor, "gfx1030")
		break // the runtime panics if the iterator goes on
	}
}
