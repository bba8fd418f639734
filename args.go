package doorbell

import (
	"encoding/binary"
	"reflect"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/doorbell/doorbell/internal/backend"
)

// This file turns Go values into the bytes that a device sees. It reads arguments through unsafe, because calling a
// method on one, or taking its bytes through reflect, would move every argument of every launch to the heap.

const pointerSize = 8

type argClass uint8

const (
	refusedArg argClass = iota
	numberArg
	aggregateArg // a struct or an array
	nullArg
	bufferArg
	signalArg
	bufferSliceArg
	signalSliceArg
)

// argType is what a Go type means as an argument.
type argType struct {
	of      reflect.Type
	size    int
	class   argClass
	refusal error // why it is not a plain value
}

var argTypes sync.Map // from reflect.Type to *argType

func classify(t reflect.Type) *argType {
	known, ok := argTypes.Load(t)
	if !ok {
		known, _ = argTypes.LoadOrStore(t, inspect(t))
	}
	at, _ := known.(*argType)
	return at
}

// parameter is one of a kernel's. It remembers the type of its last argument, since the next is nearly always the same.
type parameter struct {
	backend.Param

	last atomic.Pointer[argType]
}

func (p *parameter) classify(t reflect.Type) *argType {
	at := p.last.Load()
	if at == nil || at.of != t {
		at = classify(t)
		p.last.Store(at)
	}
	return at
}

func inspect(t reflect.Type) *argType {
	if t == nil {
		return &argType{class: nullArg}
	}
	at := &argType{of: t, size: int(t.Size()), refusal: checkPlain(t, false)}
	switch {
	case sizedNumber(t.Kind()):
		at.class = numberArg
	case at.refusal == nil:
		at.class = aggregateArg
	case isBuffer(t):
		at.class = bufferArg
	case t == reflect.TypeFor[*Signal]():
		at.class = signalArg
	case t.Kind() == reflect.Slice && isBuffer(t.Elem()):
		at.class = bufferSliceArg
	case t == reflect.TypeFor[[]*Signal]():
		at.class = signalSliceArg
	case t == reflect.TypeFor[used]():
		at.refusal = invalid("Uses must be the last argument")
	}
	return at
}

// isBuffer reports whether t is a *Buffer[T], and so points to a view.
func isBuffer(t reflect.Type) bool {
	return t.Kind() == reflect.Pointer && t.Elem().Kind() == reflect.Struct &&
		t.Elem().NumField() == 1 && t.Elem().Field(0).Type == reflect.TypeFor[view]()
}

func sizedNumber(k reflect.Kind) bool {
	return k >= reflect.Bool && k <= reflect.Complex128 && !unsizedNumber(k)
}

func unsizedNumber(k reflect.Kind) bool {
	return k == reflect.Int || k == reflect.Uint || k == reflect.Uintptr
}

// checkPlain reports why a device could not make sense of the bytes of a t.
func checkPlain(t reflect.Type, allowUnsized bool) error {
	switch part, path := firstUnplain(t, allowUnsized); {
	case part == nil:
		return nil
	case unsizedNumber(part.Kind()) && path == "":
		return invalid("%v has no fixed size; use a sized type, such as int32 or uint64", part)
	case unsizedNumber(part.Kind()):
		return invalid("%v%s is %v, which has no fixed size; use a sized type, such as int32 or uint64", t, path, part)
	case path == "":
		return invalid("%v holds a Go pointer, which a device cannot follow", part)
	default:
		return invalid("%v%s is %v, which holds a Go pointer; for a device pointer use Buffer.Addr", t, path, part)
	}
}

// firstUnplain returns the first part of t that is not a number, and the selectors that lead to it.
func firstUnplain(t reflect.Type, allowUnsized bool) (part reflect.Type, path string) {
	switch k := t.Kind(); {
	case sizedNumber(k), allowUnsized && unsizedNumber(k):
		return nil, ""
	case k == reflect.Array:
		part, path = firstUnplain(t.Elem(), allowUnsized)
		return part, "[i]" + path
	case k == reflect.Struct:
		for field := range t.Fields() {
			if part, path = firstUnplain(field.Type, allowUnsized); part != nil {
				return part, "." + field.Name + path
			}
		}
		return nil, ""
	}
	return t, ""
}

// dataOf returns the second word of an interface: the value if that is a pointer, and otherwise a pointer to it.
func dataOf(v any) unsafe.Pointer {
	return (*[2]unsafe.Pointer)(unsafe.Pointer(&v))[1]
}

// pack writes one argument into the batch's argument block.
func (b *batch) pack(d *Device, p *parameter, arg any) (err error) {
	slot := b.bytes[p.Offset : p.Offset+p.Size]

	var addr uint64
	switch at := p.classify(reflect.TypeOf(arg)); at.class {
	case numberArg, aggregateArg:
		// Compilers pass a struct that is one pointer as that pointer, so only a bare number is surely a mistake.
		if p.Kind == backend.PointerParam && (at.class == numberArg || at.size != p.Size) {
			return invalid("the kernel takes a pointer: pass a buffer, a signal or nil")
		}
		if at.size != p.Size {
			return invalid("it has %d bytes, and the kernel takes %d", at.size, p.Size)
		}
		copy(slot, unsafe.Slice((*byte)(dataOf(arg)), at.size))
		return nil
	case nullArg:
	case bufferArg:
		addr, err = b.useBuffer(d, (*view)(dataOf(arg)))
	case signalArg:
		addr, err = b.useSignal(d, (*Signal)(dataOf(arg)))
	default:
		return at.refusal
	}
	if err != nil {
		return err
	}
	if p.Kind == backend.ValueParam || p.Size != pointerSize {
		return invalid("it is a pointer, and the kernel takes a value of %d bytes", p.Size)
	}
	binary.LittleEndian.PutUint64(slot, addr)
	return nil
}

// useItem keeps one item of Uses alive.
func (b *batch) useItem(d *Device, item any) (err error) {
	switch classify(reflect.TypeOf(item)).class {
	case nullArg:
	case bufferArg:
		_, err = b.useBuffer(d, (*view)(dataOf(item)))
	case signalArg:
		_, err = b.useSignal(d, (*Signal)(dataOf(item)))
	case bufferSliceArg:
		for _, v := range *(*[]*view)(dataOf(item)) {
			if _, err = b.useBuffer(d, v); err != nil {
				break
			}
		}
	case signalSliceArg:
		for _, s := range *(*[]*Signal)(dataOf(item)) {
			if _, err = b.useSignal(d, s); err != nil {
				break
			}
		}
	default:
		err = invalid("it is not a buffer, a signal or a slice of either")
	}
	return err
}

func (b *batch) useBuffer(d *Device, v *view) (addr uint64, err error) {
	if v == nil {
		return 0, nil
	}
	if v.owner == nil {
		return 0, errNilBuffer
	}
	if !v.hosted && v.size > 0 {
		b.ranges = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(b.ranges, v.addr), v.size)
	}
	return v.addr, b.useArgument(d, v.owner)
}

func (b *batch) useSignal(d *Device, s *Signal) (addr uint64, err error) {
	if s == nil {
		return 0, nil
	}
	if s.owner == nil {
		return 0, errNilSignal
	}
	return s.addr, b.useArgument(d, s.owner)
}

// useArgument keeps r without telling the compiler where it came from, which would then put the list of Uses on the
// heap. That is safe because every resource is there already.
func (b *batch) useArgument(d *Device, r *resource) error {
	addr := uintptr(unsafe.Pointer(r))
	kept := *(**resource)(unsafe.Pointer(&addr))
	runtime.KeepAlive(r)
	b.use(kept)
	return d.owns(kept)
}

func sizeOf[T any]() uint64 {
	return uint64(reflect.TypeFor[T]().Size())
}

// bytesOf returns the memory of a slice whose elements hold no pointers.
func bytesOf[T any](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), uint64(len(s))*sizeOf[T]())
}

// elementsOf returns the n elements that b holds.
func elementsOf[T any](b []byte, n int) []T {
	if len(b) == 0 {
		return make([]T, n) // there are none, or they have no size
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), n)
}
