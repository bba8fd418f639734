package capi

import (
	"slices"
	"sync"

	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// loaderTable is the functions of AMD's loader extension, in order. Each minor version has the first so many.
var (
	loaderTable = [...]string{
		"hsa_ven_amd_loader_query_host_address",
		"hsa_ven_amd_loader_query_segment_descriptors",
		"hsa_ven_amd_loader_query_executable",
		"hsa_ven_amd_loader_executable_iterate_loaded_code_objects",
		"hsa_ven_amd_loader_loaded_code_object_get_info",
		"hsa_ven_amd_loader_code_object_reader_create_from_file_with_offset_size",
		"hsa_ven_amd_loader_iterate_executables",
	}
	loaderTableLengths = [...]uint64{3, 5, 6, 7}
)

const loadedForAgent uint32 = 2 // hsa_ven_amd_loader_loaded_code_object_kind_t

// loadedCode is a code object in an agent's memory.
type loadedCode struct {
	identity
	executable *executable
	agent      *agent
	soft       *soft.Executable
	base, size uint64
	storage    storage
}

func (*loadedCode) invalid(handle) hsa.Status { return hsa.StatusInvalidCodeObject }

// codeList is all the loaded code of a system, oldest first.
type codeList struct {
	mu   sync.RWMutex
	code []*loadedCode
}

func (l *codeList) add(code *loadedCode) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.code = append(l.code, code)
}

func (l *codeList) remove(code *loadedCode) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.code = slices.DeleteFunc(l.code, func(other *loadedCode) bool { return other == code })
}

func (l *codeList) where(wanted func(*loadedCode) bool) (found []*loadedCode) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for _, code := range l.code {
		if wanted(code) {
			found = append(found, code)
		}
	}
	return found
}

func (s *system) codeAt(addr uint64) *loadedCode {
	if found := s.loaded.where(func(c *loadedCode) bool { return addr-c.base < c.size }); found != nil {
		return found[0]
	}
	return nil
}

func (s *system) queryHostAddress(addr address, result *address) hsa.Status {
	if s.codeAt(uint64(addr)) == nil {
		return badArgument
	}
	*result = addr
	return success
}

func (s *system) queryExecutable(addr address, result *handle) hsa.Status {
	code := s.codeAt(uint64(addr))
	if code == nil {
		return badArgument
	}
	*result = code.executable.handle
	return success
}

// segmentDescriptor is hsa_ven_amd_loader_segment_descriptor_t.
type segmentDescriptor struct {
	Agent, Executable handle
	StorageType       uint32
	_                 uint32
	StorageBase       uint64
	StorageSize       uint64
	StorageOffset     uint64
	Base, Size        uint64
}

// querySegmentDescriptors describes each code object as one segment with no storage behind it.
func (s *system) querySegmentDescriptors(list optional[segmentDescriptor], count *uint64) hsa.Status {
	loaded := s.loaded.where(func(*loadedCode) bool { return true })
	switch {
	case (list == 0) != (*count == 0):
		return badArgument
	case list == 0:
		*count = uint64(len(loaded))
		return success
	case *count != uint64(len(loaded)):
		return hsa.StatusIncompatible
	}
	descriptors, _ := list.slice(uint32(len(loaded)))
	for i, c := range loaded {
		descriptors[i] = segmentDescriptor{Agent: c.agent.handle, Executable: c.executable.handle, Base: c.base, Size: c.size}
	}
	return success
}

func (s *system) iterateLoadedCodeObjects(e *executable, f callback, data userData) hsa.Status {
	return iterate(s, s.loaded.where(func(c *loadedCode) bool { return c.executable == e }), f, data, uint64(e.handle))
}

func (s *system) iterateExecutables(f callback, data userData) hsa.Status {
	return iterate(s, all[*executable](s), f, data)
}

const loadedInfo = "HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_"

var loadedCodeAttributes = attributes[*loadedCode]{
	{1, loadedInfo + "EXECUTABLE", func(c *loadedCode) any { return c.executable.handle }},
	{2, loadedInfo + "KIND", loadedForAgent},
	{3, loadedInfo + "AGENT", func(c *loadedCode) any { return c.agent.handle }},
	{4, loadedInfo + "CODE_OBJECT_STORAGE_TYPE", func(c *loadedCode) any { return c.storage.kind }},
	{5, loadedInfo + "CODE_OBJECT_STORAGE_MEMORY_BASE", func(c *loadedCode) any { return c.storage.base }},
	{6, loadedInfo + "CODE_OBJECT_STORAGE_MEMORY_SIZE", func(c *loadedCode) any { return c.storage.size }},
	{7, loadedInfo + "CODE_OBJECT_STORAGE_FILE", func(c *loadedCode) any { return c.storage.file }},
	{8, loadedInfo + "LOAD_DELTA", func(c *loadedCode) any { return c.base }},
	{9, loadedInfo + "LOAD_BASE", func(c *loadedCode) any { return c.base }},
	{10, loadedInfo + "LOAD_SIZE", func(c *loadedCode) any { return c.size }},
	{11, loadedInfo + "URI_LENGTH", func(c *loadedCode) any { return uint32(len(c.storage.uri)) }},
	{12, loadedInfo + "URI", func(c *loadedCode) any { return []byte(c.storage.uri) }},
}
