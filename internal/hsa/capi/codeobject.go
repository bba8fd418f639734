package capi

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/image"
)

// The values of hsa_ven_amd_loader_code_object_storage_type_t.
const (
	storedInFile   uint32 = 1
	storedInMemory uint32 = 2
)

// storage is where the program keeps a code object, for tools that want to read it too.
type storage struct {
	kind       uint32
	file       int32
	base, size uint64 // base is an address, or an offset in the file
	uri        string
}

func inMemory(addr, size uint64) storage {
	uri := fmt.Sprintf("memory://%d#offset=%#x&size=%d", os.Getpid(), addr, size)
	return storage{kind: storedInMemory, file: -1, base: addr, size: size, uri: uri}
}

// reader is the bytes of a code object. Those in memory are the program's, which keeps them while the reader lives.
type reader struct {
	identity
	data    []byte
	storage storage
}

func (*reader) invalid(handle) hsa.Status { return hsa.StatusInvalidReader }

func (s *system) readerFromMemory(addr address, size uint64, result *handle) hsa.Status {
	data, status := s.codeBytes(addr, size)
	if status != success {
		return status
	}
	*result = register(s, &reader{s.newIdentity(), data, inMemory(uint64(addr), size)}).handle
	return success
}

func (s *system) readerFromFile(file int32, result *handle) hsa.Status {
	size, ok := fileSize(file)
	if !ok || size == 0 {
		return hsa.StatusInvalidFile
	}
	return s.readerFromFilePart(file, 0, size, result)
}

func (s *system) readerFromFilePart(file int32, offset, size uint64, result *handle) hsa.Status {
	total, ok := fileSize(file)
	switch {
	case size == 0:
		return badArgument
	case !ok:
		return hsa.StatusInvalidFile
	case offset > total || size > total-offset:
		return hsa.StatusInvalidCodeObject
	case size > s.cpu().soft.Available():
		return hsa.StatusOutOfResources
	}
	if status := s.checkSize(size); status != success {
		return status
	}
	data := make([]byte, size)
	for done := uint64(0); done < size; {
		n, err := pread(int(file), data[done:], int64(offset+done))
		if err != nil || n == 0 {
			return hsa.StatusInvalidFile
		}
		done += uint64(n)
	}
	path, _ := os.Readlink("/proc/self/fd/" + strconv.Itoa(int(file)))
	uri := fmt.Sprintf("file://%s#offset=%d&size=%d", path, offset, size)
	*result = register(s, &reader{s.newIdentity(), data, storage{storedInFile, file, offset, size, uri}}).handle
	return success
}

// codeObject is what the API of HSA 1.0 has in place of a reader: a parsed copy.
type codeObject struct {
	identity
	module  *image.Module
	isa     *isa
	symbols []*codeSymbol
}

func (*codeObject) invalid(handle) hsa.Status { return hsa.StatusInvalidCodeObject }

type codeSymbol struct {
	identity
	definition
}

func (*codeSymbol) invalid(handle) hsa.Status { return hsa.StatusInvalidCodeSymbol }

// checkSize comes before a code object is copied.
func (l *Library) checkSize(size uint64) hsa.Status {
	if err := image.CheckSize(size); err != nil {
		l.note("load", "code object: %v", err)
		return hsa.StatusInvalidCodeObject
	}
	return success
}

// codeBytes returns a code object in the program's memory.
func (l *Library) codeBytes(addr address, size uint64) ([]byte, hsa.Status) {
	if size == 0 || !mem.IsMapped(uint64(addr), size) {
		return nil, badArgument
	}
	if status := l.checkSize(size); status != success {
		return nil, status
	}
	return mem.Bytes(uint64(addr), size), success
}

// parse says why it refuses a code object, which the status cannot.
func (l *Library) parse(data []byte) (*image.Module, hsa.Status) {
	module, err := image.Parse(data)
	if err == nil && module.Format != image.CodeObject {
		err = fmt.Errorf("%v is not an AMDGPU code object", module.Entry)
	}
	if err != nil {
		l.note("load", "%v", err)
		return nil, hsa.StatusInvalidCodeObject
	}
	return module, success
}

func (s *system) codeObjectDeserialize(addr address, size uint64, _ ignored, result *handle) hsa.Status {
	data, status := s.codeBytes(addr, size)
	if status != success {
		return status
	}
	module, status := s.parse(bytes.Clone(data))
	if status != success {
		return status
	}
	c := &codeObject{identity: s.newIdentity(), module: module, isa: s.anyISA(module.Target)}
	for _, d := range definitions(module) {
		c.symbols = append(c.symbols, register(s, &codeSymbol{s.newIdentity(), d}))
	}
	*result = register(s, c).handle
	return success
}

func (s *system) codeObjectSerialize(
	c *codeObject, allocate callback, data userData, _ ignored, result address, size *uint64,
) hsa.Status {
	length := uint64(len(c.module.Data))
	if status := hsa.Status(s.invoke(allocate, length, data, uint64(result))); status != success {
		return status
	}
	addr := *mem.At[uint64](uint64(result))
	if addr == 0 {
		return hsa.StatusOutOfResources
	}
	copy(mem.Bytes(addr, length), c.module.Data)
	*size = length
	return success
}

func (s *system) codeObjectDestroy(c *codeObject) hsa.Status {
	for _, symbol := range c.symbols {
		s.objects.remove(symbol)
	}
	return s.objects.remove(c)
}

var codeObjectAttributes = attributes[*codeObject]{
	{0, "HSA_CODE_OBJECT_INFO_VERSION", func(c *codeObject) any { return name64(strconv.Itoa(c.module.Version)) }},
	{1, "HSA_CODE_OBJECT_INFO_TYPE", uint32(0)},
	{2, "HSA_CODE_OBJECT_INFO_ISA", func(c *codeObject) any { return c.isa.handle }},
	{3, "HSA_CODE_OBJECT_INFO_MACHINE_MODEL", machineLarge},
	{4, "HSA_CODE_OBJECT_INFO_PROFILE", profileBase},
	{5, "HSA_CODE_OBJECT_INFO_DEFAULT_FLOAT_ROUNDING_MODE", roundNear},
}

func (*system) codeObjectGetSymbol(c *codeObject, name text, result *handle) hsa.Status {
	wanted := name.String()
	at := slices.IndexFunc(c.symbols, func(symbol *codeSymbol) bool { return symbol.name == wanted })
	if at < 0 {
		return hsa.StatusInvalidSymbolName
	}
	*result = c.symbols[at].handle
	return success
}

func (s *system) codeObjectGetSymbolFromName(c *codeObject, _ ignored, name text, result *handle) hsa.Status {
	return s.codeObjectGetSymbol(c, name, result)
}

func (s *system) codeObjectIterateSymbols(c *codeObject, f callback, data userData) hsa.Status {
	return iterate(s, c.symbols, f, data, uint64(c.handle))
}
