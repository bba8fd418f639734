package inspect

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/image"
)

func TestListingStopsAtItsLimit(t *testing.T) {
	m := &image.Module{Kernels: make([]image.Kernel, 100), Globals: make([]image.Global, 100)}
	for records, want := range map[int64][2]int{50: {50, 0}, 150: {100, 50}} {
		d, err := describe(m, "", &budget{bytes: records * recordBytes})
		if got := [2]int{len(d.Kernels), len(d.Globals)}; got != want || !errors.Is(err, errTooMuch) {
			t.Errorf("got %v kernels and globals, and error %v; want %v", got, err, want)
		}
	}
}

func TestRefusalsStopAtTheirLimit(t *testing.T) {
	function := image.Function{Name: strings.Repeat("f", 1000)}
	for i := range 200 {
		function.Code = append(function.Code, byte(i), 0xff, 0xff, 0xff)
	}
	var v Verdict
	left := &budget{bytes: 10_000}
	if v.checkFunction(isa.Decoder{Family: isa.GFX1030}, function, "", left); len(v.Refused) != 9 || left.err() == nil {
		t.Errorf("got %d refusals and error %v", len(v.Refused), left.err())
	}
}

func TestOnlyTheFirstErrorsAreKept(t *testing.T) {
	data := image.WriteBundle(make([]image.Entry, 100))
	_, err := File{ReaderAt: bytes.NewReader(data), Size: int64(len(data))}.List()
	if err == nil || strings.Count(err.Error(), "\n") != maxErrors || !strings.Contains(err.Error(), "and 90 more") {
		t.Error(err)
	}
}
