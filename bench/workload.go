package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
)

// A buffer is the contents of device memory. Floats are held as their bits.
type buffer []uint32

// A workload is a launch with its inputs and the answer that it must give.
type workload struct {
	kernel       string
	items, group [2]int                        // work-items in all and in a group, along x and y
	args         []any                         // int32, float32 or buffer; the last is the output
	check        func(i int, got uint32) error // checks one word of the output
	launches     int                           // in a timed run; 0 means 1
	syncEach     bool                          // sync after every launch, not only the last
}

func randomWords(seed uint64, n int) buffer {
	random := rand.New(rand.NewPCG(seed, 0))
	b := make(buffer, n)
	for i := range b {
		b[i] = random.Uint32()
	}
	return b
}

// randomFloats returns multiples of 2^-24 from 0 up to 1.
func randomFloats(seed uint64, n int) buffer {
	b := randomWords(seed, n)
	for i, word := range b {
		b[i] = math.Float32bits(float32(word>>8) / (1 << 24))
	}
	return b
}

// unwritten returns an output buffer of NaNs, so that a word which a kernel skips is noticed.
func unwritten(n int) buffer { return slices.Repeat(buffer{math.MaxUint32}, n) }

func (b buffer) float(i int) float64 { return float64(math.Float32frombits(b[i])) }

// check wants the output to equal b.
func (b buffer) check(i int, got uint32) error {
	if got != b[i] {
		return fmt.Errorf("got %d, want %d", got, b[i])
	}
	return nil
}

func near(bits uint32, want, tolerance float64) error {
	got := float64(math.Float32frombits(bits))
	if math.Abs(got-want) <= tolerance {
		return nil
	}
	return fmt.Errorf("got %v, want %v within %v", got, want, tolerance)
}
