package capi

import (
	"encoding/binary"
	"fmt"

	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
)

// attribute is one answer of a get_info function about a T.
type attribute[T any] struct {
	number uint32
	name   string // in AMD's headers, by which a test checks the number

	// value has exactly the size that C gives it. It may be a func(T) any instead, which is called only when the
	// attribute is asked for, and returns nil if that T does not have it.
	value any
}

type attributes[T any] []attribute[T]

// answer writes the value of an attribute.
func (table attributes[T]) answer(of T, number uint32, to address) hsa.Status {
	for i := range table {
		if table[i].number != number {
			continue
		}
		value := table[i].value
		if get, ok := value.(func(T) any); ok {
			value = get(of)
		}
		if value == nil {
			break
		}
		put(to, value)
		return success
	}
	return badArgument
}

// getInfo makes the function that takes an object, an attribute and a place for its value. It needs no reflection:
// HIP 6 asks about every symbol of an executable once for each of its kernels, which can be millions of calls.
func getInfo[T object](answer func(T, uint32, address) hsa.Status) *function {
	return &function{args: 3, direct: func(s *system, args uint64) hsa.Status {
		words := mem.At[[3]uint64](args)
		of, ok := s.objects.find(handle(words[0])).(T)
		switch {
		case !ok:
			return of.invalid(handle(words[0]))
		case !address(0).allows(words[2]):
			return badArgument
		}
		return answer(of, uint32(words[1]), address(words[2]))
	}}
}

func put(to address, value any) {
	switch v := value.(type) {
	case bool:
		*mem.At[bool](uint64(to)) = v
	case uint32:
		binary.NativeEndian.PutUint32(mem.Bytes(uint64(to), 4), v)
	default:
		encoded := encode(value)
		copy(mem.Bytes(uint64(to), uint64(len(encoded))), encoded)
	}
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
