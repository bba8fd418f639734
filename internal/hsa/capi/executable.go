package capi

import (
	"slices"
	"sync"

	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/image"
)

// The values of hsa_executable_state_t.
const (
	unfrozen uint32 = 0
	frozen   uint32 = 1
)

// executable is code objects that are loaded, on any agents, and the variables that they were given.
type executable struct {
	identity
	profile, rounding uint32

	mu      sync.Mutex
	state   uint32
	code    []*loadedCode
	symbols []*symbol
	byName  map[scopedName]*symbol
}

type scopedName struct {
	agent handle // zero for the whole program
	name  string
}

func (*executable) invalid(handle) hsa.Status { return hsa.StatusInvalidExecutable }

func (s *system) newExecutable(profile, state, rounding uint32, result *handle) hsa.Status {
	if profile > profileFull || state > frozen || rounding > roundNear {
		return badArgument
	}
	e := &executable{
		identity: s.newIdentity(), profile: profile, rounding: rounding, state: state, byName: map[scopedName]*symbol{},
	}
	*result = register(s, e).handle
	return success
}

func (s *system) executableCreate(profile, state uint32, _ ignored, result *handle) hsa.Status {
	return s.newExecutable(profile, state, roundDefault, result)
}

func (s *system) executableCreateAlt(profile, rounding uint32, _ ignored, result *handle) hsa.Status {
	return s.newExecutable(profile, unfrozen, rounding, result)
}

func (s *system) executableDestroy(e *executable) hsa.Status {
	if status := s.objects.remove(e); status != success {
		return status
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.state = frozen
	for _, symbol := range e.symbols {
		s.objects.remove(symbol)
	}
	for _, code := range e.code {
		s.objects.remove(code)
		s.loaded.remove(code)
		code.soft.Destroy()
	}
	return success
}

func (s *system) loadAgentCodeObject(
	e *executable, a *agent, r *reader, _ ignored, result optional[handle],
) hsa.Status {
	module, status := s.parse(r.data)
	if status != success {
		return status
	}
	return s.load(e, a, module, r.storage, result)
}

func (s *system) loadCodeObject(e *executable, a *agent, c *codeObject, _ ignored) hsa.Status {
	return s.load(e, a, c.module, inMemory(mem.AddressOf(c.module.Data), uint64(len(c.module.Data))), 0)
}

// loadProgramCodeObject refuses everything: since version 2, every code object is for an agent.
func (*system) loadProgramCodeObject(_ *executable, _ *reader, _ ignored, _ optional[handle]) hsa.Status {
	return hsa.StatusInvalidCodeObject
}

func (s *system) load(e *executable, a *agent, module *image.Module, from storage, result optional[handle]) hsa.Status {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.state == frozen {
		return hsa.StatusFrozenExecutable
	}
	external := map[string]uint64{}
	for _, symbol := range e.symbols {
		if symbol.agent == 0 || symbol.agent == a.handle {
			external[symbol.name] = symbol.addr
		}
	}
	linked, err := a.soft.Link(module, external)
	if err != nil {
		s.note("load", "%v", cause(err))
		return hsa.StatusOf(err)
	}
	code := &loadedCode{identity: s.newIdentity(), executable: e, agent: a, soft: linked, storage: from}
	code.base, code.size = linked.Base(), module.LoadSize
	e.code = append(e.code, register(s, code))
	s.loaded.add(code)
	for _, d := range definitions(module) {
		s.define(e, &symbol{definition: d, agent: a.handle, addr: code.base + d.offset})
	}
	result.set(code.handle)
	return success
}

// define adds a symbol, and reports whether its name was free. The executable is locked.
func (s *system) define(e *executable, symbol *symbol) bool {
	key := scopedName{symbol.agent, symbol.name}
	if e.byName[key] != nil {
		return false
	}
	symbol.identity = s.newIdentity()
	e.byName[key] = symbol
	e.symbols = append(e.symbols, register(s, symbol))
	return true
}

func (s *system) defineVariable(e *executable, agent handle, d definition, addr uint64) hsa.Status {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case e.state == frozen:
		return hsa.StatusFrozenExecutable
	case !s.define(e, &symbol{definition: d, agent: agent, addr: addr}):
		return hsa.StatusVariableDefined
	}
	return success
}

func (s *system) globalVariableDefine(e *executable, name text, addr uint64) hsa.Status {
	return s.defineVariable(e, 0, definition{name: name.String(), allocation: allocationProgram}, addr)
}

func (s *system) agentGlobalVariableDefine(e *executable, a *agent, name text, addr uint64) hsa.Status {
	return s.defineVariable(e, a.handle, definition{name: name.String()}, addr)
}

func (s *system) readonlyVariableDefine(e *executable, a *agent, name text, addr uint64) hsa.Status {
	return s.defineVariable(e, a.handle, definition{name: name.String(), segment: variableReadOnly}, addr)
}

func (*system) executableFreeze(e *executable, _ ignored) hsa.Status {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.state == frozen {
		return hsa.StatusFrozenExecutable
	}
	e.state = frozen
	return success
}

// executableValidate finds nothing, since what is wrong with a code object fails its loading.
func (*system) executableValidate(_ *executable, result *uint32) hsa.Status {
	*result = 0
	return success
}

func (s *system) executableValidateAlt(e *executable, _ ignored, result *uint32) hsa.Status {
	return s.executableValidate(e, result)
}

var executableAttributes = attributes[*executable]{
	{1, "HSA_EXECUTABLE_INFO_PROFILE", func(e *executable) any { return e.profile }},
	{2, "HSA_EXECUTABLE_INFO_STATE", func(e *executable) any {
		e.mu.Lock()
		defer e.mu.Unlock()
		return e.state
	}},
	{3, "HSA_EXECUTABLE_INFO_DEFAULT_FLOAT_ROUNDING_MODE", func(e *executable) any { return e.rounding }},
}

func (*system) getSymbol(e *executable, _ ignored, name text, agent handle, _ int32, result *handle) hsa.Status {
	wanted := name.String()
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, scope := range [...]handle{0, agent} {
		if symbol := e.byName[scopedName{scope, wanted}]; symbol != nil {
			*result = symbol.handle
			return success
		}
	}
	return hsa.StatusInvalidSymbolName
}

func (s *system) getSymbolByName(e *executable, name text, agent optional[handle], result *handle) hsa.Status {
	var scope handle
	if one, ok := agent.slice(1); ok {
		scope = one[0]
	}
	return s.getSymbol(e, 0, name, scope, 0, result)
}

// symbolsWhere returns a copy, so that callbacks may use the executable.
func (e *executable) symbolsWhere(wanted func(*symbol) bool) []*symbol {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(e.symbols), func(s *symbol) bool { return !wanted(s) })
}

func (s *system) iterateSymbols(e *executable, f callback, data userData) hsa.Status {
	return iterate(s, e.symbolsWhere(func(*symbol) bool { return true }), f, data, uint64(e.handle))
}

func (s *system) iterateAgentSymbols(e *executable, a *agent, f callback, data userData) hsa.Status {
	symbols := e.symbolsWhere(func(s *symbol) bool { return s.agent == a.handle })
	return iterate(s, symbols, f, data, uint64(e.handle), uint64(a.handle))
}

func (s *system) iterateProgramSymbols(e *executable, f callback, data userData) hsa.Status {
	return iterate(s, e.symbolsWhere(func(s *symbol) bool { return s.agent == 0 }), f, data, uint64(e.handle))
}
