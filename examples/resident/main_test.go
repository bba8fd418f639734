package main

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/doorbell/doorbell/doorbelltest"
	"github.com/doorbell/doorbell/internal/test/must"
)

// The device fails this test if the kernel does not end.
func TestTheAverageSpansBlocks(t *testing.T) {
	f := must.Get(startFilter(t.Context(), doorbelltest.Open(t)))
	defer f.close()

	const window = 8
	random := rand.New(rand.NewPCG(1, 2))
	stream := slices.Repeat([]float32{0}, window) // silence came before
	for b := range 50 {
		var block, want [blockSize]float32
		for i := range block {
			block[i] = float32(random.IntN(1000)) // whole numbers add exactly
			stream = append(stream, block[i])
			for _, sample := range stream[len(stream)-window:] {
				want[i] += sample / window
			}
		}
		must.OK(t, f.smooth(t.Context(), &block))
		if block != want {
			t.Fatalf("block %d is\n%v, want\n%v", b, block, want)
		}
	}
}
