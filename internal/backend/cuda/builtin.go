//go:build linux

package cuda

import (
	_ "embed"
	"unsafe"

	"github.com/doorbell/doorbell/internal/backend"
)

//go:generate go run github.com/doorbell/doorbell/cmd/doorbell gen --bundle-only --target sm_70 builtin.cu

//go:embed builtin.bundle
var builtinImage []byte

// builtinArgs is the argument block of fill. Those of the other kernels are its beginning.
type builtinArgs struct {
	dst, size, unit uint64
	operand         uint64 // copy's source, or the length of fill's pattern
	pattern         [backend.MaxPattern]byte
}

const (
	builtinGroupSize = backend.MaxPattern // so that a group can hold any pattern, a byte to each work-item
	groupsPerUnit    = 8
	wordSize         = 4
)

// loadBuiltins needs the context current and idle.
func (d *device) loadBuiltins() error {
	m, err := backend.SelectModule(builtinImage, d.target)
	if err != nil {
		return err
	}
	p, err := d.load(m)
	if err != nil {
		return err
	}
	d.builtins, d.builtinProgram = map[string]*kernel{}, p
	for _, k := range p.all {
		d.builtins[k.info.Name] = k
	}
	return nil
}

// unitFor returns the size of the pieces in which memory can be written, given the OR of all addresses and sizes.
func unitFor(bits uint64) uint64 {
	if bits%wordSize == 0 {
		return wordSize
	}
	return 1
}

func (q *queue) copyByKernel(dst, src, size uint64) error {
	q.builtin = builtinArgs{dst: dst, size: size, unit: unitFor(dst | src | size), operand: src}
	return q.launchBuiltin("copy", size/q.builtin.unit, builtinGroupSize)
}

func (q *queue) fillByKernel(dst uint64, pattern []byte, count uint64) error {
	length := uint64(len(pattern))
	q.builtin = builtinArgs{dst: dst, size: length * count, unit: unitFor(dst | length), operand: length}
	copy(q.builtin.pattern[:], pattern)
	units := length / q.builtin.unit
	return q.launchBuiltin("fill", units*count, builtinGroupSize/units*units)
}

func (q *queue) launchBuiltin(name string, items, groupSize uint64) error {
	k := q.dev.builtins[name]
	last := k.info.Params[len(k.info.Params)-1]
	args := unsafe.Slice((*byte)(unsafe.Pointer(&q.builtin)), last.Offset+last.Size)
	groups := min((items+groupSize-1)/groupSize, uint64(groupsPerUnit*q.dev.info.ComputeUnits))
	return q.launch(k, [3]uint32{uint32(groups), 1, 1}, [3]uint32{uint32(groupSize), 1, 1}, 0, args)
}
