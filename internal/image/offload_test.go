package image

import (
	"strings"
	"testing"
)

type offloadImage struct {
	triple, arch string
	data         []byte
}

// offloadBinary2 lays out version 2 as LLVM 23 does, since LLVM 22's tools write version 1: the header, the entries,
// their pairs of strings, the strings, and the images with nothing between them.
func offloadBinary2(images ...offloadImage) []byte {
	const headerSize, entrySize, pairSize = 32, 40, 24
	count := uint64(len(images))
	pairsAt := headerSize + entrySize*count
	textAt := pairsAt + 2*pairSize*count
	var entries, pairs []uint64
	var contents []byte
	text := []byte{0}
	for _, image := range images {
		for _, pair := range [][2]string{{"triple", image.triple}, {"arch", image.arch}} {
			key := textAt + uint64(len(text))
			pairs = append(pairs, key, key+uint64(len(pair[0]))+1, uint64(len(pair[1])))
			text = append(text, pair[0]+"\x00"+pair[1]+"\x00"...)
		}
	}
	pad := func(data []byte) []byte { return append(data, make([]byte, -len(data)&7)...) }
	text = pad(text)
	for i, image := range images {
		const objectForOpenMP = 1 | 1<<16
		entries = append(entries,
			objectForOpenMP, pairsAt+2*pairSize*uint64(i), 2, textAt+uint64(len(text)+len(contents)), uint64(len(image.data)))
		contents = append(contents, image.data...)
	}
	body := encode(entries, pairs, text, pad(contents))
	return encode([]byte("\x10\xff\x10\xad"), uint32(2), []uint64{headerSize + uint64(len(body)), headerSize, count}, body)
}

func sampleOffloadBinary2(t *testing.T) []byte {
	t.Helper()
	return offloadBinary2(
		offloadImage{"amdgpu9.0a-amd-amdhsa", "", []byte("BC\xc0\xde!")},
		offloadImage{amdTriple, "gfx1030", sample(t, CodeObject).Data},
		offloadImage{amdTriple, "gfx1100", nil},
		offloadImage{"amdgpu9.4-amd-amdhsa", "gfx942:xnack+", []byte("BC\xc0\xde")},
		offloadImage{nvidiaTriple, "sm_70", sample(t, PTX).Data},
	)
}

func TestScanReadsOffloadBinariesOfVersion2(t *testing.T) {
	lines, entries := scan(hostObject(t, "", ".llvm.offloading", sampleOffloadBinary2(t), offloadBinary(t)))
	for i := range lines {
		lines[i], _, _ = strings.Cut(strings.TrimPrefix(lines[i], ".llvm.offloading/offload binary "), ": LLVM bitcode")
	}
	wantEqual(t, "parts", lines,
		[]string{"1/gfx90a", "1/gfx1030", "1/gfx942:xnack+", "1/sm_70", "2/gfx1030", "3/gfx90a:xnack-"})
	wantEqual(t, "entries", entries,
		[]Entry{sample(t, CodeObject).Entry, sample(t, PTX).Entry, sample(t, CodeObject).Entry})
}

func TestDamagedOffloadBinary(t *testing.T) {
	const size, entries, count, firstImage, firstImageSize = 8, 16, 24, 56, 64
	whole := uint64(len(sampleOffloadBinary2(t)))
	for _, c := range []struct {
		fields   map[int]uint64
		want     string
		readable int
	}{
		{map[int]uint64{0: 9<<32 | 0xad10ff10}, "version 9 is not supported", 0},
		{map[int]uint64{size: whole + 1}, "cut short", 0},
		{map[int]uint64{size: 0, entries: 0, count: 0}, "cut short", 0},
		{map[int]uint64{entries: whole - 8}, "cut short", 0},
		{map[int]uint64{count: 1 << 61}, "exceed the limit", 0},
		{map[int]uint64{firstImage: 1<<64 - 1}, "entry 1: it is cut short", 2},
		{map[int]uint64{firstImage: 0, firstImageSize: whole}, "overlap", 0},
	} {
		data := sampleOffloadBinary2(t)
		for at, value := range c.fields {
			data = patched(data, at, value)
		}
		if lines, got := scan(data); !strings.Contains(strings.Join(lines, "\n"), c.want) || len(got) != c.readable {
			t.Errorf("%v: got %q, want %q and %d entries", c.fields, lines, c.want, c.readable)
		}
	}
}
