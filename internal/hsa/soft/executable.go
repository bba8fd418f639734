package soft

import (
	"errors"

	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/image"
)

// Executable implements hsa.Executable.
type Executable struct {
	agent   *Agent
	module  *image.Module
	memory  *allocation
	base    uint64
	unload  func()
	symbols map[string]hsa.Symbol
	places  image.Places
}

type loadedKernel struct {
	*image.Kernel
	executable *Executable
}

// Load implements hsa.Agent. The result is an *Executable.
func (a *Agent) Load(codeObject []byte) (hsa.Executable, error) {
	module, err := image.Parse(codeObject)
	if err != nil {
		return nil, &hsa.Error{Status: hsa.StatusInvalidCodeObject, Err: err}
	}
	e, err := a.Link(module, nil)
	if err != nil {
		return nil, err
	}
	return e, nil
}

// Link is Load for a parsed code object, which may use the symbols whose addresses are in external.
func (a *Agent) Link(module *image.Module, external map[string]uint64) (*Executable, error) {
	switch {
	case a.gpu == nil:
		return nil, hsa.Errorf(hsa.StatusInvalidAgent, "a CPU agent runs no code objects")
	case module.Format != image.CodeObject:
		return nil, hsa.Errorf(hsa.StatusInvalidCodeObject, "%v is not an AMDGPU code object", module.Entry)
	case !module.RunsOn(a.target):
		return nil, hsa.Errorf(hsa.StatusIncompatible, "code for %v cannot run on %v", module.Target, a.target)
	}

	memory := &a.runtime.memory
	block, err := memory.reserve(a, module.LoadSize+module.LoadAlign, false)
	if err != nil {
		return nil, err
	}
	e := &Executable{agent: a, module: module, memory: block, base: mem.AlignUp(block.Addr, module.LoadAlign)}
	if e.unload, err = a.gpu.Load(module, e.base, external); err != nil {
		memory.release(block)
		if errors.Is(err, image.ErrUndefinedSymbol) {
			return nil, &hsa.Error{Status: hsa.StatusVariableUndefined, Err: err}
		}
		return nil, &hsa.Error{Status: hsa.StatusInvalidCodeObject, Err: err}
	}
	if e.places.Module = module; a.runtime.config.ROCmClient {
		e.places.Detach(a.runtime.Observed())
	}
	e.exposeSegments()
	e.defineSymbols()
	a.runtime.executables.add(e, e)
	return e, nil
}

func (e *Executable) exposeSegments() {
	for _, segment := range e.module.Segments {
		region := mem.Region{Base: e.base + segment.Addr, Size: segment.Size, Label: "global data"}
		switch {
		case segment.Executable:
			region.Label, region.ReadOnly = "machine code", true
		case !segment.Writable:
			region.Label, region.ReadOnly = "constant data", !e.agent.runtime.config.ROCmClient
		}
		e.agent.runtime.memory.expose(e.memory, region)
	}
}

func (e *Executable) defineSymbols() {
	e.symbols = make(map[string]hsa.Symbol, len(e.module.Globals)+len(e.module.Kernels))
	for _, g := range e.module.Globals {
		e.symbols[g.Name] = hsa.Symbol{Name: g.Name, Kind: hsa.VariableSymbol, Addr: e.base + g.Addr, Size: g.Size}
	}
	for i := range e.module.Kernels {
		k := &e.module.Kernels[i]
		addr := e.base + k.DescriptorAddr
		e.symbols[k.Symbol] = hsa.Symbol{Name: k.Symbol, Kind: hsa.KernelSymbol, Addr: addr, Size: image.DescriptorSize}
		e.agent.kernels.add(addr, loadedKernel{k, e})
	}
}

// Base returns the address to which those of the code object are relative.
func (e *Executable) Base() uint64 { return e.base }

// Symbol implements hsa.Executable.
func (e *Executable) Symbol(name string) (hsa.Symbol, error) {
	symbol, ok := e.symbols[name]
	if !ok {
		return hsa.Symbol{}, hsa.Errorf(hsa.StatusInvalidSymbolName, "no symbol %q", name)
	}
	return symbol, nil
}

// Destroy implements hsa.Executable.
func (e *Executable) Destroy() {
	r := e.agent.runtime
	if !r.executables.remove(e) {
		return
	}
	for i := range e.module.Kernels {
		e.agent.kernels.remove(e.base + e.module.Kernels[i].DescriptorAddr)
	}
	e.unload()
	r.memory.release(e.memory)
}

// Place says where in the executable an instruction is: see [image.Places.At].
func (e *Executable) Place(instruction uint64) string { return e.places.At(instruction - e.base) }
