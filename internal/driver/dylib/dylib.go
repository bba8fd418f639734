//go:build linux

// Package dylib calls C libraries that are loaded at run time, with no cgo. It is the product's only use of purego,
// which makes a program dynamically linked.
package dylib

import (
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
)

// Library finds the address of a symbol.
type Library func(symbol string) (uintptr, error)

// Open loads a library, which stays for as long as the process.
func Open(path string) (Library, error) { return open(path, 0) }

// Loaded returns a library only if it is in the process already.
func Loaded(name string) (Library, error) {
	const noLoad = 4 // RTLD_NOLOAD
	return open(name, noLoad)
}

func open(path string, flags int) (Library, error) {
	handle, err := purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL|flags)
	if err != nil {
		return nil, err
	}
	return func(symbol string) (uintptr, error) { return purego.Dlsym(handle, symbol) }, nil
}

// Table is the functions that a package wants of a library.
type Table []*Function

// Declare adds a function, which can be called once Bind has found it.
func (t *Table) Declare(symbol string) *Function {
	f := &Function{Symbol: symbol}
	*t = append(*t, f)
	return f
}

// Bind finds as many of the functions as it can, so that a library which is too old can be asked for its version. The
// error is about the first that is missing.
func (t *Table) Bind(find Library) (missing error) {
	for _, f := range *t {
		var err error
		if f.addr, err = find(f.Symbol); missing == nil {
			missing = err
		}
	}
	return missing
}

// Function is a C function whose arguments and result each fit a word.
type Function struct {
	Symbol string
	addr   uintptr
}

// Found reports whether the function can be called.
func (f *Function) Found() bool { return f.addr != 0 }

// Call calls the function. Pointers must be converted to uintptr in the argument list itself, which keeps what they
// point to alive and in place; a wrapper needs the same directive. The list moves to the heap, so hot paths pass a
// slice that is there already.
//
//go:uintptrescapes
func (f *Function) Call(args ...uintptr) uintptr {
	result, _, _ := purego.SyscallN(f.addr, args...)
	return result
}

// Status is Call for a function that returns a C enum, which leaves the upper half of the word undefined.
//
//go:uintptrescapes
func (f *Function) Status(args ...uintptr) uint32 { return uint32(f.Call(args...)) }

// Callback returns a function that makes a C function of f on first use. Their slots are few and never freed.
func Callback(f any) func() uintptr {
	return sync.OnceValue(func() uintptr { return purego.NewCallback(f) })
}

// CString returns a copy of s, on the Go heap, that ends in a zero.
func CString(s string) *byte { return &append([]byte(s), 0)[0] }

// GoString copies a C string. Nil is the empty one.
func GoString(p *byte) string {
	if p == nil {
		return ""
	}
	n := 0
	for *(*byte)(unsafe.Add(unsafe.Pointer(p), n)) != 0 {
		n++
	}
	return string(unsafe.Slice(p, n))
}
