package image

import (
	"encoding/binary"
	"structs"
)

// DescriptorSize is the size of a [Descriptor], and the alignment that it needs.
const DescriptorSize = 64

// A Descriptor is the kernel descriptor that an AQL dispatch packet points to, in AMD's layout.
type Descriptor struct {
	_                  structs.HostLayout
	GroupSegmentSize   uint32
	PrivateSegmentSize uint32
	KernargSize        uint32
	_                  [4]byte
	EntryOffset        int64 // from the descriptor to the first instruction
	_                  [20]byte
	Rsrc3              uint32
	Rsrc1              uint32
	Rsrc2              uint32
	Properties         uint16
	KernargPreload     uint16
	_                  [4]byte
}

// Bits of Descriptor.Properties.
const (
	propertyWave32       = 1 << 10
	propertyDynamicStack = 1 << 11
)

// ReadDescriptor decodes a descriptor.
func ReadDescriptor(b *[DescriptorSize]byte) Descriptor {
	le := binary.LittleEndian
	return Descriptor{
		GroupSegmentSize:   le.Uint32(b[0:]),
		PrivateSegmentSize: le.Uint32(b[4:]),
		KernargSize:        le.Uint32(b[8:]),
		EntryOffset:        int64(le.Uint64(b[16:])),
		Rsrc3:              le.Uint32(b[44:]),
		Rsrc1:              le.Uint32(b[48:]),
		Rsrc2:              le.Uint32(b[52:]),
		Properties:         le.Uint16(b[56:]),
		KernargPreload:     le.Uint16(b[58:]),
	}
}

// WaveSize returns the number of lanes in the kernel's waves.
func (d *Descriptor) WaveSize() int {
	if d.Properties&propertyWave32 != 0 {
		return 32
	}
	return 64
}
