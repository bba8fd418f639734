package capi

import (
	"encoding/binary"
	"fmt"

	"github.com/doorbell/doorbell/internal/gpu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
)

// attribute is one answer of a get_info function.
type attribute struct {
	number uint32
	name   string // in AMD's headers, by which a test checks the number
	value  any    // of exactly the size that C gives it; or a func() any for one that changes
}

type attributes []attribute

// answer writes the value of an attribute.
func (table attributes) answer(number uint32, to address) hsa.Status {
	for _, a := range table {
		if a.number != number {
			continue
		}
		if current, ok := a.value.(func() any); ok {
			a.value = current()
		}
		put(to, a.value)
		return success
	}
	return badArgument
}

func put(to address, value any) {
	encoded := encode(value)
	copy(mem.Bytes(uint64(to), uint64(len(encoded))), encoded)
}

// encode lays out a value whose padding is explicit.
func encode(value any) []byte {
	encoded, err := binary.Append(nil, binary.NativeEndian, value)
	if err != nil {
		panic(fmt.Sprintf("BUG: %v", err))
	}
	return encoded
}

// name64 is char[64].
func name64(s string) (name [64]byte) {
	copy(name[:len(name)-1], s)
	return name
}

func terminated(s string) []byte { return append([]byte(s), 0) }

// The values of small enumerations.
const (
	profileBase  uint32 = 0
	profileFull  uint32 = 1
	machineLarge uint32 = 1
	littleEndian uint32 = 0
	roundDefault uint32 = 0
	roundNear    uint32 = 2
)
