package image_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/image"
	"github.com/doorbell/doorbell/internal/image/inspect"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testrig"
)

// instances returns the symbols and names of some instances of one template.
func instances(count int) (symbols, names []string) {
	for i := range count {
		symbols = append(symbols, fmt.Sprintf("_ZN4blas5scaleIfLi%dEEEvPT_", i))
		names = append(names, fmt.Sprintf("scale<float, %d>", i))
	}
	return symbols, names
}

func ptxOf(symbols []string, body string) []byte {
	text := []byte(".version 8.0\n.target sm_80\n.address_size 64\n")
	for _, s := range symbols {
		text = fmt.Appendf(text, ".visible .entry %s(.param .u64 p) {\n%sret;\n}\n", s, body)
	}
	return text
}

// BenchmarkScale grows an image tenfold, in kernels and in bytes. Each operation covers the whole image, so its time
// and memory should grow no more than that.
func BenchmarkScale(b *testing.B) {
	device := testrig.Open(b, "soft:gfx1030")
	run := func(name string, operation func()) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				operation()
			}
		})
	}
	parse := func(data []byte) func() { return func() { must.Get(image.Parse(data)) } }
	loadAndFind := func(data []byte, names []string) func() {
		return func() {
			program := must.Get(device.Load(b.Context(), data))
			defer program.Close()
			for _, name := range names {
				must.Get(program.Kernel(name))
			}
		}
	}
	for _, count := range []int{300, 3_000, 30_000} {
		symbols, names := instances(count)
		code, size := image.Synthetic{Kernels: symbols}.Bytes(), fmt.Sprint("/kernels=", count)
		run("parse"+size, parse(code))
		run("parsePTX"+size, parse(ptxOf(symbols, "")))
		run("load"+size, loadAndFind(code, nil))
		run("findSymbols"+size, loadAndFind(code, symbols))
		run("findNames"+size, loadAndFind(code, names))
		run("inspect"+size, func() { must.Get(inspect.File{ReaderAt: bytes.NewReader(code), Size: int64(len(code))}.List()) })
	}
	for _, megabytes := range []int{1, 10, 100} {
		code, size := image.Synthetic{DataBytes: megabytes << 20 / 4}.Bytes(), fmt.Sprint("/MiB=", megabytes)
		run("parse"+size, parse(code))
		run("parsePTX"+size, parse(ptxOf([]string{"k"}, strings.Repeat("mov.b32 %r1, 0;\n", megabytes<<20/16))))
		run("load"+size, loadAndFind(code, nil))
		run("loadCompressed"+size, loadAndFind(image.Compressed(bundleOf(code)), nil))
	}
}
