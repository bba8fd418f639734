package image_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/image"
	"github.com/doorbell/doorbell/internal/image/inspect"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testrig"
)

var gfx1030 = image.Target{Processor: "gfx1030"}

func bundleOf(code []byte) []byte {
	return image.WriteBundle([]image.Entry{{Format: image.CodeObject, Target: gfx1030, Data: code}})
}

// seeds has each format and each container.
func seeds(f *testing.F) [][]byte {
	f.Helper()
	small := image.Synthetic{Kernels: []string{"k"}, DataBytes: 16}.Bytes()
	host := image.InHostFile(slices.Concat(bundleOf(small), make([]byte, 9), image.Compressed(bundleOf(small))))
	member := func(name string, data []byte) string {
		return fmt.Sprintf("%-48s%-10d`\n%s%s", name, len(data), data, strings.Repeat("\n", len(data)%2))
	}
	archive := "!<arch>\n" + member("//", []byte("long.o/\n")) + member("/0", host) +
		member("#1/2", append([]byte("a\x00"), small...))
	all := append(image.Samples(f),
		small, host, image.Compressed(bundleOf(small)), image.InOffloadBinary(small), []byte(archive))
	return append(all, must.ReadFile(f, "testdata/lines4.co"), must.ReadFile(f, "testdata/lines5.co"))
}

// FuzzImage reads a file as Load, inspect and a fault report do.
//
// Most changes to an ELF file move its tables, and it is refused at once. So the fuzzer may instead change one section
// of a seed, which is put back in place; and it may have the result compressed, with the right checksum.
func FuzzImage(f *testing.F) {
	files := seeds(f)
	for i, file := range files {
		f.Add(file, uint8(i), uint8(0), false)
		for j, contents := range image.Sections(file) {
			if len(contents) > 0 {
				f.Add(contents, uint8(i), uint8(j), j == 1)
			}
		}
	}
	device := testrig.Open(f, "soft:gfx1030")
	f.Fuzz(func(t *testing.T, data []byte, file, section uint8, compress bool) {
		if whole := files[int(file)%len(files)]; section > 0 && int(section) < len(image.Sections(whole)) {
			data = image.WithSection(whole, int(section), data)
		}
		if compress {
			data = image.Compressed(bundleOf(data))
		}
		image.Use(data)
		describe(t, data)
		load(t, device, data)
	})
}

func checkMessage(t *testing.T, err error) {
	t.Helper()
	steers := func(r rune) bool { return unicode.IsControl(r) && r != '\n' }
	if err != nil && (len(err.Error()) > 1<<16 || strings.ContainsFunc(err.Error(), steers)) {
		t.Errorf("an error of %d bytes is not fit to print: %.500q", len(err.Error()), err)
	}
}

func describe(t *testing.T, data []byte) {
	t.Helper()
	file := inspect.File{ReaderAt: bytes.NewReader(data), Size: int64(len(data))}
	listing, err := file.List()
	checkMessage(t, err)
	listing.Print(io.Discard)
	verification, err := file.Verify()
	checkMessage(t, err)
	verification.Print(io.Discard)
}

func load(t *testing.T, device *doorbell.Device, data []byte) {
	t.Helper()
	if m, err := image.Select(data, gfx1030); err == nil {
		places := image.Places{Module: m}
		for _, k := range m.Kernels[:min(len(m.Kernels), 4)] {
			for offset := uint64(0); offset < 256; offset += 36 {
				checkMessage(t, errors.New(places.At(k.CodeAddr+offset)))
			}
		}
		if slices.ContainsFunc(m.Kernels, func(k image.Kernel) bool { return k.Role != image.Normal }) {
			return // Load would run it, perhaps for ever.
		}
	}
	program, err := device.Load(t.Context(), data)
	if checkMessage(t, err); err != nil {
		if !errors.Is(err, doorbell.ErrInvalidImage) && !errors.Is(err, doorbell.ErrOutOfMemory) {
			t.Errorf("got %v, want ErrInvalidImage", err)
		}
		return
	}
	defer program.Close()
	for _, name := range program.Kernels() {
		k, err := program.Kernel(name)
		must.OK(t, err)
		if size, err := k.BestGroupSize(0); err == nil && size <= 0 {
			t.Errorf("the best group for %+v has %d work-items", k.Info(), size)
		}
	}
	_, err = program.Kernel("store(int *)")
	checkMessage(t, err)
	_, err = doorbell.Global[byte](program, "data")
	checkMessage(t, err)
}
