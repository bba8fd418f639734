//go:build linux

package rocr

import (
	"strings"
	"sync"
	"unsafe"

	"github.com/doorbell/doorbell/internal/driver/dylib"
	"github.com/doorbell/doorbell/internal/driver/rocr"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/image"
)

// kernelNames maps the kernel objects that have been looked up to their names, for reports of faults.
var kernelNames sync.Map

// executable implements hsa.Executable.
type executable struct {
	agent          *agent
	handle, reader uintptr
	source         []byte // ROCr's loader keeps pointing into it, for debuggers
	kernels        multiset[uint64]
}

func (a *agent) Load(codeObject []byte) (hsa.Executable, error) {
	if err := a.ready(); err != nil {
		return nil, err
	}
	// ROCr knows no generic target before 6.2, and some only much later than their processors.
	if own, err := image.ParseTarget(a.info.Target); err == nil {
		codeObject = image.Specialize(codeObject, own)
	}
	e := &executable{agent: a, source: codeObject}
	a.runtime.executables.add(e)
	if err := e.load(); err != nil {
		e.Destroy()
		return nil, err
	}
	return e, nil
}

func (e *executable) load() (err error) {
	e.reader, err = out[uintptr](rocr.ReaderCreate,
		uintptr(unsafe.Pointer(unsafe.SliceData(e.source))), uintptr(len(e.source)))
	if err != nil {
		return err
	}
	const defaultRounding = 0
	if e.handle, err = out[uintptr](rocr.ExecutableCreate, uintptr(e.agent.profile), defaultRounding, 0); err != nil {
		return err
	}
	if err := invoke(rocr.ExecutableLoad, e.handle, e.agent.handle, e.reader, 0, 0); err != nil {
		return err
	}
	return invoke(rocr.ExecutableFreeze, e.handle, 0)
}

func (e *executable) Symbol(name string) (hsa.Symbol, error) {
	if strings.ContainsRune(name, 0) {
		return hsa.Symbol{}, hsa.Errorf(hsa.StatusInvalidSymbolName, "no symbol %q", name)
	}
	handle, err := out[uintptr](rocr.SymbolByName, e.handle,
		uintptr(unsafe.Pointer(dylib.CString(name))), uintptr(unsafe.Pointer(&e.agent.handle)))
	if err != nil {
		return hsa.Symbol{}, err
	}
	q := &query{get: rocr.SymbolGetInfo, handle: handle}
	s := hsa.Symbol{Name: name, Kind: getAttr[hsa.SymbolKind](q, rocr.SymbolType)}
	if s.Kind == hsa.KernelSymbol {
		const descriptorSize = 64
		s.Addr, s.Size = getAttr[uint64](q, rocr.SymbolKernelObject), descriptorSize
		if q.err == nil {
			kernelNames.Store(s.Addr, strings.TrimSuffix(name, ".kd"))
			e.kernels.add(s.Addr)
		}
	} else {
		s.Addr = getAttr[uint64](q, rocr.SymbolVariableAddress)
		s.Size = uint64(getAttr[uint32](q, rocr.SymbolVariableSize))
	}
	return s, q.err
}

// Destroy ignores the library's errors, which are for bad handles only.
func (e *executable) Destroy() {
	if !e.agent.runtime.executables.take(e) {
		return
	}
	for _, object := range e.kernels.items() {
		kernelNames.Delete(object)
	}
	if e.handle != 0 {
		_ = invoke(rocr.ExecutableDestroy, e.handle)
	}
	if e.reader != 0 {
		_ = invoke(rocr.ReaderDestroy, e.reader)
	}
	e.source = nil
}
