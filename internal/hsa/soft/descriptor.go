package soft

import (
	"encoding/binary"

	"github.com/doorbell/doorbell/internal/emu/mem"
)

// Descriptor is the words of an image or a sampler, where the host and kernels can read them.
type Descriptor struct{ memory *allocation }

// NewDescriptor returns one that holds some words. Reports call it by its label.
func (r *Runtime) NewDescriptor(label string, words []uint32) (*Descriptor, error) {
	size := 4 * uint64(len(words))
	a, err := r.memory.reserve(r.cpu(), size, false)
	if err != nil {
		return nil, err
	}
	for i, word := range words {
		binary.LittleEndian.PutUint32(mem.Bytes(a.Addr, size)[4*i:], word)
	}
	r.memory.expose(a, mem.Region{Base: a.Addr, Size: size, Label: label, ReadOnly: true})
	return &Descriptor{a}, nil
}

// Addr returns the address of the first word.
func (d *Descriptor) Addr() uint64 { return d.memory.Addr }

// Destroy frees the words. It may be called once.
func (d *Descriptor) Destroy() { d.memory.owner.runtime.memory.release(d.memory) }

// FillRows repeats a pattern over each row of a copy's destination, now.
func (r *Runtime) FillRows(c Copy, pattern []byte) error {
	return r.transferNow(&transfer{Copy: r.withoutAliases(c), pattern: pattern})
}
