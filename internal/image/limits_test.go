package image

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

// patched returns data with some values written over it.
func patched(data []byte, offset int, values ...any) []byte {
	data = bytes.Clone(data)
	copy(data[offset:], encode(values...))
	return data
}

func TestImagesBeyondALimitAreRefused(t *testing.T) {
	one := []string{"k"}
	plain := Synthetic{Kernels: one, DataBytes: 8}.Bytes()
	bundle := WriteBundle([]Entry{mustParse(plain).Entry})
	metadata := func(change func(*kernelMetadata)) []byte { return Synthetic{Kernels: one, metadata: change}.Bytes() }
	segments := func(dataBytes int, change func(*[]elf.Prog64)) []byte {
		return Synthetic{Kernels: one, DataBytes: dataBytes, segments: change}.Bytes()
	}
	repeatData := func(count int) func(*[]elf.Prog64) {
		return func(all *[]elf.Prog64) {
			for range count {
				next := (*all)[len(*all)-1]
				next.Vaddr += next.Memsz
				*all = append(*all, next)
			}
		}
	}
	ptx := func(start, repeated string, count int, end string) []byte {
		return []byte(ptxHeader + start + strings.Repeat(repeated, count) + end)
	}
	document := func(data ...[]byte) []byte {
		return WithSection(plain, noteSection, metadataNoteOf(slices.Concat(data...)))
	}
	emptyEntry := plainFatbin(fatbinPTX, nil)

	for _, c := range []struct {
		want string
		data []byte
	}{
		{"1025 entries exceed the limit", patched(bundle, len(bundleMagic), uint64(maxBundleParts+1))},
		{"id of 1025 bytes exceeds the limit", patched(bundle, len(bundleMagic)+24, uint64(maxLabelLength+1))},
		{"entries overlap", patched(bundle, len(bundleMagic)+8, uint64(0), uint64(len(bundle)))},
		{"entries exceed the limit of 1024", patched(
			append(emptyEntry, bytes.Repeat(emptyEntry[16:], maxBundleParts)...), 8, uint64(64*(maxBundleParts+1)))},
		{"limit of 2 GiB", patched(Compressed(bundle), 16, uint64(MaxSize+1))},
		{"limit for a file this small", patched(Compressed(bundle), 16, uint64(freeDecompressed+1<<20))},
		{"limit for a file this small", patched(must.ReadFile(t, zstdFatbin), firstDecompressedSize, uint64(1<<30))},

		{"name exceeds the limit", Synthetic{Kernels: []string{strings.Repeat("k", maxNameLength)}}.Bytes()},
		{"name exceeds the limit", metadata(func(k *kernelMetadata) { k.Name = strings.Repeat("k", maxNameLength+1) })},
		{"name exceeds the limit", ptx(".global .b8 ", "a", maxNameLength+1, ";")},
		{"limit of 8 times the file", Synthetic{
			Kernels: []string{strings.Repeat("k", 10_000)},
			symbols: func(symbols *[]elf.Sym64, _ *[]byte) { *symbols = slices.Repeat(*symbols, 100) },
		}.Bytes()},
		{"limit of 262144 in an image", ptx(".global .b8 a", ",a", maxSymbols, ";")},
		{"arguments exceed the limit of 32768", ptx(".entry k(", ".param .b8 a[0],", maxArgs, ".param .b8 a){}")},
		{"arguments exceed the limit of 1048576", metadata(func(k *kernelMetadata) { k.KernargSize = maxArgsSize + 1 })},

		{"limit of 16 levels", document(bytes.Repeat([]byte{0x91}, maxMetadataDepth), []byte{0})},
		{"too many maps", document([]byte("\x81\xaeamdhsa.kernels\xdc\xff\xff"), bytes.Repeat([]byte{0x80}, 0xffff))},
		{"registers are not within", metadata(func(k *kernelMetadata) { k.VGPRs = 1 << 57 })},
		{"registers are not within", metadata(func(k *kernelMetadata) { k.SGPRs = -1 })},
		{"largest group", metadata(func(k *kernelMetadata) { k.MaxGroupSize = -1 })},
		{"largest group", ptx(".entry k .maxntid 0x10000000000, 0x10000000000 {}", "", 0, "")},
		{"impossible group size", metadata(func(k *kernelMetadata) { k.RequiredGroupSize = []int{1 << 32, 1, 1} })},
		{"impossible group size", metadata(func(k *kernelMetadata) { k.RequiredGroupSize = []int{8, 0, 1} })},

		{"limit of 64 GiB", segments(8, func(all *[]elf.Prog64) { (*all)[1].Memsz = maxLoadSize })},
		{"impossible alignment", segments(8, func(all *[]elf.Prog64) { (*all)[1].Align = 2 * maxLoadAlign })},
		{"segments exceed the limit of 64", segments(8, repeatData(maxSegments-1))},
		{"segments overlap in the file", segments(8000, repeatData(20))},
		{"code that are not in the file", segments(8, func(all *[]elf.Prog64) { (*all)[0].Memsz = 1 << 30 })},
		{"outside the data that is loaded", segments(16, func(all *[]elf.Prog64) { (*all)[1].Filesz = 12 })},
	} {
		var err error
		device := Target{Processor: "gfx1030"}
		if Detect(c.data) == PTX || Detect(c.data) == Fatbin {
			device.Processor = "sm_90"
		}
		allocated := testenv.AllocatedBy(func() {
			var m *Module
			if m, err = Select(c.data, device); Detect(c.data) == Fatbin && err == nil && m.Format == PTX {
				_, skipped, _ := Entries(c.data) // the other entry serves
				err = skipped[0]
			}
		})
		wantError(t, err, c.want)
		if allocated > uint64(1<<20+200*len(c.data)) || err != nil && len(err.Error()) > 1000 {
			t.Errorf("%s: %d bytes took %d to refuse, with %.2000v", c.want, len(c.data), allocated, err)
		}
	}
}

func TestKernelsAreCounted(t *testing.T) {
	m := &Module{Kernels: make([]Kernel, maxSymbols)}
	wantError(t, m.addKernel(Kernel{Name: "k", ArgsAlign: 1}), "kernel k: it exceeds the limit")
}

// sparse is a file of any size: its head, and then zeros.
type sparse []byte

func (s sparse) ReadAt(p []byte, offset int64) (int, error) {
	clear(p)
	copy(p, s[min(offset, int64(len(s))):])
	return len(p), nil
}

func TestHugeFilesAreNotRead(t *testing.T) {
	const firstSection, sizeField, sectionCount = 64, 32, 60
	host := InHostFile(nil)
	for _, c := range []struct {
		want string
		head []byte
	}{
		{"limit of 2 GiB", Synthetic{}.Bytes()},
		{"limit of 2 GiB", patched(host, firstSection+sizeField, uint64(1<<39))},
		{"sections exceed the limit", patched(patched(host, sectionCount, uint16(0)), firstSection+sizeField, uint64(1<<31))},
	} {
		var err error
		for part := range Scan(sparse(c.head), 1<<40) {
			_, err = part.Read()
		}
		wantError(t, err, c.want)
	}
}

func TestPartsOfAFileShareOneBudget(t *testing.T) {
	claim := patched(must.ReadFile(t, lz4Fatbin), firstDecompressedSize, uint64(freeDecompressed/4))
	lines, _ := scan(bytes.Repeat(claim, 6))
	wantEqual(t, "parts refused", strings.Count(strings.Join(lines, "\n"), "limit for a file this small"), 2)
}

func TestZstdWindowIsNotAllocated(t *testing.T) {
	frame := []byte("\x28\xb5\x2f\xfd\x00\x98\x09\x00\x00a") // of one byte, with a window of 512 MiB
	var data []byte
	var err error
	n := testenv.AllocatedBy(func() { data, err = newDecompressBudget(0).decompress(decodeZstd, frame, 1) })
	if n > 8<<20 {
		t.Errorf("it took %d bytes", n)
	}
	if err != nil || string(data) != "a" {
		t.Errorf("got %q, %v", data, err)
	}
}

func TestErrorsAreShortAndPrintable(t *testing.T) {
	o := Synthetic{DataBytes: 8 * 1000, symbols: func(symbols *[]elf.Sym64, names *[]byte) {
		for i := range 1000 {
			*symbols = append(*symbols, elf.Sym64{Name: uint32(len(*names))})
			*names = fmt.Appendf(*names, "\x1b[2J%0999d\x00", i)
		}
	}}
	relocations := make([]elf.Rela64, 1000)
	for i := range relocations {
		relocations[i] = elf.Rela64{Off: 512, Info: elf.R_INFO(uint32(2+i), 3)}
	}
	m := mustParse(WithSection(o.Bytes(), relocationSection, encode(relocations)))
	err := m.Load(make([]byte, m.LoadSize), 0, nil)
	if wantError(t, err, "and 968 more"); len(err.Error()) > 8000 || strings.Contains(err.Error(), "\x1b") {
		t.Errorf("the error has %d bytes: %.300q", len(err.Error()), err)
	}
}

func TestReadAllStopsAtItsLimit(t *testing.T) {
	const limit = 1 << 20
	for _, size := range []int{0, 1 << 16, limit} {
		want := bytes.Repeat([]byte("abcdefg"), size)[:size]
		if got, err := readAtMost(bytes.NewReader(want), limit); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%d bytes came back as %d, with error %v", size, len(got), err)
		}
	}
	for _, size := range []int64{limit + 1, 1 << 60} {
		_, err := readAtMost(io.NewSectionReader(sparse{}, 0, size), limit)
		wantError(t, err, "exceeds the limit")
	}
}
