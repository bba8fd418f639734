package main

import (
	"testing"

	"github.com/doorbell/doorbell/doorbelltest"
	"github.com/doorbell/doorbell/internal/test/must"
)

func TestSaxpy(t *testing.T) {
	device := doorbelltest.Open(t)
	for _, n := range []int{0, 1, 256, 1000} {
		x, y := make([]float32, n), make([]float32, n)
		for i := range n {
			x[i], y[i] = float32(i), 0.5
		}
		must.OK(t, saxpy(t.Context(), device, 3, x, y))
		for i, got := range y {
			if want := 3*float32(i) + 0.5; got != want {
				t.Fatalf("of %d elements, y[%d] = %v, want %v", n, i, got, want)
			}
		}
	}
}
