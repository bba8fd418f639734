// Package capi implements HSA's C functions over the software runtime, and cmd/libhsa gives them a C ABI. Start at the
// table in functions.go.
//
// Every argument of every function fits a machine word, so a call arrives as a name and an array of words. The
// function's Go signature says how to read them, which states the checks that the specification asks for once:
//
//   - An object, such as *agent, is a handle. One that is not live gets that type's own status.
//   - Any other pointer, an address, a text or a callback must not be null, unless it is optional. One that points
//     to unmapped memory is an invalid argument too.
//   - A number is taken as it is.
package capi

import (
	"context"
	"fmt"
	"maps"
	"os"
	"reflect"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	findings "github.com/doorbell/doorbell/internal/check/report"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// Host is what the library needs from C: calls into the program, its threads and its POSIX signals.
type Host interface {
	// Call calls a C function of up to four arguments.
	Call(function uint64, args [4]uint64) uint64

	// CallEach makes one call for each set of arguments, and returns the first status that is not zero. It leaves Go only
	// once, which costs far more than a call.
	CallEach(function uint64, calls [][4]uint64) uint32

	// Function returns the address of one of the library's own functions.
	Function(name string) uint64

	// CString returns a copy of s that is never freed.
	CString(s string) uint64

	// Getenv sees what C code has set.
	Getenv(name string) string

	// Thread identifies the calling thread.
	Thread() uint64

	// OwnsThread reports whether a thread is one of the library's.
	OwnsThread(thread uint64) bool

	// OnRequest has f called whenever the process gets SIGUSR1, unless the program has a use for that.
	OnRequest(f func())

	// Flush writes out what the program has printed.
	Flush()

	// Await calls wait while the calling thread sleeps. It ends the context if that thread has a POSIX signal to take,
	// which it can do only once it has left the library.
	Await(thread uint64, wait func(context.Context))

	// Pause sleeps for a moment, in which the thread takes its POSIX signals.
	Pause()

	// HoldStores is soft.Config.HoldStores.
	HoldStores(held bool)

	// HIPSleeps returns how often HIP has slept.
	HIPSleeps() uint64

	// Abort ends the process by SIGABRT, as ROCr does.
	Abort()

	// WatchExit has Library.AtExit called after all the other exit handlers and destructors of the process.
	WatchExit()
}

// Library is the state of the API in a process.
type Library struct {
	host      Host
	functions map[string]*function
	texts     sync.Map // Go string to the address of its C copy

	reports     atomic.Pointer[findings.Log]
	callbacks   atomic.Int32  // that are running
	strayLoads  atomic.Uint64 // of the systems that have been shut down
	listening   sync.Once
	watching    sync.Once // for HIP's waits on interprocess events
	lastHandle  atomic.Uint64
	lastUnknown atomic.Uint64          // the complement of the last invalid handle that Knows logged
	current     atomic.Pointer[system] // nil before hsa_init and after the last hsa_shut_down

	mu    sync.Mutex // held while a system starts or stops
	users int32
}

// New returns a library that is not initialized yet.
func New(host Host) *Library {
	l := &Library{host: host, functions: make(map[string]*function, len(functions))}
	for name, implementation := range functions {
		l.functions[name] = newFunction(implementation)
	}
	l.lastHandle.Store(firstHandle)
	l.reports.Store(&findings.Log{Out: os.Stderr})
	return l
}

// Entry is a function that the library exports through Call.
type Entry struct {
	Name string
	Args int

	// Unsupported says that it always fails. It then has no arguments, whatever C says.
	Unsupported bool
}

// Entries lists the functions, by name.
func Entries() []Entry {
	var entries []Entry
	for _, name := range slices.Sorted(maps.Keys(functions)) {
		entries = append(entries, Entry{name, newFunction(functions[name]).args, slices.Contains(unsupported, name)})
	}
	return entries
}

// Call runs a function on the array of words at args.
func (l *Library) Call(name string, args uint64) uint32 {
	f := l.functions[name]
	result, refusal := l.call(name, f, args)
	switch {
	case refusal == success:
		return result
	case f.returnsIndex:
		return noIndex
	}
	return uint32(refusal)
}

// call returns what the function returns, or else why it did not run to its end.
func (l *Library) call(name string, f *function, args uint64) (result uint32, refusal hsa.Status) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			refusal = l.statusOfPanic(name, cause)
		}
	}()
	s := l.current.Load()
	receiver := any(l)
	if !f.beforeInit {
		if s == nil {
			return 0, hsa.StatusNotInitialized
		}
		s.checkSlots()
		receiver = s
	}
	if f.direct != nil {
		return uint32(f.direct(s, args)), success
	}
	in := append(make([]reflect.Value, 0, 1+f.args), reflect.ValueOf(receiver))
	for i, decode := range f.params {
		value, status := decode(s, mem.At[uint64](args+8*uint64(i)))
		if status != success {
			return 0, status
		}
		in = append(in, value)
	}
	return uint32(f.implementation.Call(in)[0].Uint()), success
}

// statusOfPanic turns a panic into a status.
func (l *Library) statusOfPanic(name string, cause any) hsa.Status {
	if fault, ok := cause.(interface{ Addr() uintptr }); ok {
		l.note("invalid-argument", "%s was given a pointer to %#x, which it cannot use", name, fault.Addr())
		return badArgument
	}
	l.note("internal-error", "%s: %v\n%s", name, cause, debug.Stack())
	return hsa.StatusError
}

// The two statuses that nearly every function has.
const (
	success     = hsa.StatusSuccess
	badArgument = hsa.StatusInvalidArgument
)

type function struct {
	args         int
	beforeInit   bool // it needs no hsa_init
	returnsIndex bool // rather than a status

	// A function either reads its own arguments, or has them decoded by its signature.
	direct         func(s *system, args uint64) hsa.Status
	implementation reflect.Value
	params         []decoder
}

// decoder reads one argument. The upper bits of a word that holds a narrow number are garbage.
type decoder func(s *system, word *uint64) (reflect.Value, hsa.Status)

func newFunction(implementation any) *function {
	if f, ok := implementation.(*function); ok {
		return f
	}
	f := &function{implementation: reflect.ValueOf(implementation)}
	t := f.implementation.Type()
	f.args, f.beforeInit = t.NumIn()-1, t.In(0) == reflect.TypeFor[*Library]()
	f.returnsIndex = t.Out(0) != reflect.TypeFor[hsa.Status]()
	for i := 1; i < t.NumIn(); i++ {
		f.params = append(f.params, newDecoder(t.In(i)))
	}
	return f
}

func newDecoder(t reflect.Type) decoder {
	switch t {
	case reflect.TypeFor[requiredSignal]():
		return func(s *system, word *uint64) (reflect.Value, hsa.Status) {
			if *word == 0 {
				return reflect.Value{}, badArgument
			}
			signal, status := s.givenSignal(hsa.SignalHandle(*word))
			return reflect.ValueOf(requiredSignal{signal}), status
		}
	case reflect.TypeFor[*soft.Signal]():
		return func(s *system, word *uint64) (reflect.Value, hsa.Status) {
			signal, status := s.givenSignal(hsa.SignalHandle(*word))
			return reflect.ValueOf(signal), status
		}
	}
	if kind, ok := reflect.TypeAssert[object](reflect.Zero(t)); ok {
		return func(s *system, word *uint64) (reflect.Value, hsa.Status) {
			found := reflect.ValueOf(s.objects.find(handle(*word)))
			if !found.IsValid() || !found.CanConvert(t) {
				return found, kind.invalid(handle(*word))
			}
			return found.Convert(t), success
		}
	}
	if t.Size() > 8 {
		panic(fmt.Sprintf("BUG: %v does not fit a word", t))
	}
	valid := func(uint64) bool { return true }
	if t.Kind() == reflect.Pointer {
		valid = address(0).allows
	} else if p, ok := reflect.TypeAssert[pointer](reflect.Zero(t)); ok {
		valid = p.allows
	}
	return func(_ *system, word *uint64) (reflect.Value, hsa.Status) {
		if !valid(*word) {
			return reflect.Value{}, badArgument
		}
		return reflect.NewAt(t, unsafe.Pointer(word)).Elem(), success
	}
}

// pointer is a type of argument that cannot have just any value.
type pointer interface{ allows(word uint64) bool }

// nullPage is where Go takes a fault for a nil pointer of its own, and does not say the address.
const nullPage = 4096

// address is a void* that is not null.
type address uint64

func (address) allows(word uint64) bool { return word >= nullPage }

// text is a C string.
type text uint64

func (text) allows(word uint64) bool { return word >= nullPage }

func (t text) String() string {
	n := uint64(0)
	for *mem.At[byte](uint64(t) + n) != 0 {
		n++
	}
	return string(mem.Bytes(uint64(t), n))
}

// callback is a C function.
type callback uint64

// lastCallback is the last one that was found mapped. HIP passes the same one for each wait, and a check is a system
// call.
var lastCallback atomic.Uint64

// A wild one would crash where nothing can catch it, and perhaps long after the call.
func (callback) allows(word uint64) bool {
	ok := word != 0 && (word == lastCallback.Load() || mem.IsMapped(word, 1))
	if ok {
		lastCallback.Store(word)
	}
	return ok
}

// userData is a word that is handed back to a callback. ignored is one that means nothing here, such as options.
type (
	userData = uint64
	ignored  = uint64
)

// optional is a T* that may be null.
type optional[T any] uint64

func (optional[T]) allows(word uint64) bool {
	if p, ok := any(*new(T)).(callback); ok { // The word is the function, rather than a pointer to one.
		return word == 0 || p.allows(word)
	}
	return word == 0 || word >= nullPage
}

func (o optional[T]) set(value T) {
	if o != 0 {
		*mem.At[T](uint64(o)) = value
	}
}

// slice returns the n values that it points to, or false if they are not there.
func (o optional[T]) slice(n uint32) ([]T, bool) {
	if o == 0 {
		return nil, n == 0
	}
	// Using a short one that is wild faults, which Call catches. A wild length could exhaust memory before that.
	if size := uint64(n) * uint64(unsafe.Sizeof(*new(T))); size > nullPage && !mem.IsMapped(uint64(o), size) {
		return nil, false
	}
	return unsafe.Slice(mem.At[T](uint64(o)), n), true
}

func (l *Library) invoke(f callback, args ...uint64) uint64 {
	var words [4]uint64
	copy(words[:], args)
	l.callbacks.Add(1)
	defer l.callbacks.Add(-1)
	return l.host.Call(uint64(f), words)
}

// iterate calls f with the leading arguments, each item and data, until one call does not return success.
func iterate[T object](s *system, items []T, f callback, data userData, leading ...uint64) hsa.Status {
	calls := make([][4]uint64, len(items))
	for i, item := range items {
		n := copy(calls[i][:], leading)
		calls[i][n], calls[i][n+1] = uint64(item.id()), data
	}
	s.callbacks.Add(1)
	defer s.callbacks.Add(-1)
	return hsa.Status(s.host.CallEach(uint64(f), calls))
}

// cString returns a C string that lasts as long as the process.
func (l *Library) cString(s string) uint64 {
	cached, ok := l.texts.Load(s)
	if !ok {
		cached, _ = l.texts.LoadOrStore(s, l.host.CString(s))
	}
	addr, _ := cached.(uint64)
	return addr
}
