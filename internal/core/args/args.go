// Package args turns Go values into the bytes of a kernel's argument block. Start with Param.
//
// It reads arguments through unsafe, because calling a method on one, or taking its bytes through reflect, would move
// every argument of every launch to the heap.
package args

import (
	"encoding/binary"
	"reflect"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/doorbell/doorbell/internal/backend"
)

// PointerSize is the size of an address on every device.
const PointerSize = 8

// Class is the way in which a value is passed to a kernel.
type Class uint8

// The classes.
const (
	Refused   Class = iota
	Number          // a bool or a sized number
	Aggregate       // a struct or an array of those
	Null
	Buffer
	Signal
	BufferSlice
	SignalSlice
)

// Type is what a Go type means as an argument.
type Type struct {
	Class   Class
	Refusal error // why it is not a plain value

	of   reflect.Type
	size int
}

// Classifier tells the runtime's own objects from plain values. A struct whose only field is one of the objects counts
// as that object, since that is how the public API wraps them.
type Classifier struct {
	Buffer, Signal, Uses reflect.Type

	known sync.Map // from reflect.Type to *Type
}

// Classify returns what t means as an argument. It is nil for an untyped nil.
func (c *Classifier) Classify(t reflect.Type) *Type {
	known, ok := c.known.Load(t)
	if !ok {
		known, _ = c.known.LoadOrStore(t, c.inspect(t))
	}
	at, _ := known.(*Type)
	return at
}

func (c *Classifier) inspect(t reflect.Type) *Type {
	if t == nil {
		return &Type{Class: Null}
	}
	at := &Type{of: t, size: int(t.Size()), Refusal: CheckPlain(t, false)}
	switch {
	case sizedNumber(t.Kind()):
		at.Class = Number
	case at.Refusal == nil:
		at.Class = Aggregate
	case pointsTo(t, c.Buffer):
		at.Class = Buffer
	case pointsTo(t, c.Signal):
		at.Class = Signal
	case t.Kind() == reflect.Slice && pointsTo(t.Elem(), c.Buffer):
		at.Class = BufferSlice
	case t.Kind() == reflect.Slice && pointsTo(t.Elem(), c.Signal):
		at.Class = SignalSlice
	case isOrWraps(t, c.Uses):
		at.Refusal = backend.Invalidf("Uses must be the last argument")
	}
	return at
}

func pointsTo(t, object reflect.Type) bool {
	return t.Kind() == reflect.Pointer && isOrWraps(t.Elem(), object)
}

func isOrWraps(t, object reflect.Type) bool {
	return t == object || t.Kind() == reflect.Struct && t.NumField() == 1 && t.Field(0).Type == object
}

// Param is a parameter of a kernel. It caches the type of its last argument, since the next is nearly always the same.
type Param struct {
	backend.Param

	last atomic.Pointer[Type]
}

// Classify returns what t means as an argument.
func (p *Param) Classify(c *Classifier, t reflect.Type) *Type {
	at := p.last.Load()
	if at == nil || at.of != t {
		at = c.Classify(t)
		p.last.Store(at)
	}
	return at
}

// PackValue copies a Number or an Aggregate to its place in an argument block.
func (p *Param) PackValue(block []byte, at *Type, arg any) error {
	// Compilers pass a struct that is one pointer as that pointer, so only a bare number is surely a mistake.
	if p.Kind == backend.PointerParam && (at.Class == Number || at.size != p.Size) {
		return backend.Invalidf("the kernel takes a pointer: pass a buffer, a signal or nil")
	}
	if at.size != p.Size {
		return backend.Invalidf("it has %d bytes, and the kernel takes %d", at.size, p.Size)
	}
	copy(block[p.Offset:], unsafe.Slice(As[byte](arg), at.size))
	return nil
}

// PackPointer writes a device address to its place in an argument block.
func (p *Param) PackPointer(block []byte, addr uint64) error {
	if p.Kind == backend.ValueParam || p.Size != PointerSize {
		return backend.Invalidf("it is a pointer, and the kernel takes a value of %d bytes", p.Size)
	}
	binary.LittleEndian.PutUint64(block[p.Offset:], addr)
	return nil
}

// As returns the data word of an interface as a *T: the value if that is a pointer, and otherwise a pointer to it.
func As[T any](v any) *T { return (*T)((*[2]unsafe.Pointer)(unsafe.Pointer(&v))[1]) }

// NoEscape returns p, which must be on the heap already, and hides from escape analysis where it came from.
func NoEscape[T any](p *T) *T {
	addr := uintptr(unsafe.Pointer(p))
	hidden := *(**T)(unsafe.Pointer(&addr))
	runtime.KeepAlive(p)
	return hidden
}

func sizedNumber(k reflect.Kind) bool {
	return k >= reflect.Bool && k <= reflect.Complex128 && !unsizedNumber(k)
}

func unsizedNumber(k reflect.Kind) bool {
	return k == reflect.Int || k == reflect.Uint || k == reflect.Uintptr
}

// CheckPlain returns an error unless t consists only of numbers, and so means the same to a device as to Go.
func CheckPlain(t reflect.Type, allowUnsized bool) error {
	switch part, path := firstNonNumber(t, allowUnsized); {
	case part == nil:
		return nil
	case unsizedNumber(part.Kind()) && path == "":
		return backend.Invalidf("%v has no fixed size; use a sized type, such as int32 or uint64", part)
	case unsizedNumber(part.Kind()):
		return backend.Invalidf("%v%s is %v, which has no fixed size; use a sized type, such as int32 or uint64",
			t, path, part)
	case path == "":
		return backend.Invalidf("%v holds a Go pointer, which a device cannot follow", part)
	default:
		return backend.Invalidf("%v%s is %v, which holds a Go pointer; for a device pointer use Buffer.Addr", t, path, part)
	}
}

// firstNonNumber returns the first part of t that is not a number, and the selectors that lead to it.
func firstNonNumber(t reflect.Type, allowUnsized bool) (part reflect.Type, path string) {
	switch k := t.Kind(); {
	case sizedNumber(k), allowUnsized && unsizedNumber(k):
		return nil, ""
	case k == reflect.Array:
		part, path = firstNonNumber(t.Elem(), allowUnsized)
		return part, "[i]" + path
	case k == reflect.Struct:
		for field := range t.Fields() {
			if part, path = firstNonNumber(field.Type, allowUnsized); part != nil {
				return part, "." + field.Name + path
			}
		}
		return nil, ""
	}
	return t, ""
}

// SizeOf returns the size of a T in bytes.
func SizeOf[T any]() uint64 { return uint64(reflect.TypeFor[T]().Size()) }

// Bytes returns the memory of a slice whose elements hold no pointers.
func Bytes[T any](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), uint64(len(s))*SizeOf[T]())
}

// Elements returns the n elements that b holds.
func Elements[T any](b []byte, n int) []T {
	if len(b) == 0 {
		return make([]T, n) // there are none, or they have no size
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), n)
}
