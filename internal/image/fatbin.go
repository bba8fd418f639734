package image

import (
	"errors"
	"fmt"
)

// NVIDIA does not document fat binaries. This layout agrees with what nvcc 12 and 13 write.
const (
	fatbinMagic = "\x50\xed\x55\xba"

	fatbinPTX   = 1
	fatbinCubin = 2

	fatbinLZ4  = 0x2000
	fatbinZstd = 0x8000

	fatbinHeaderSize      = 16
	fatbinEntryHeaderSize = 64
)

type fatbinHeader struct {
	_             uint32
	Version, Size uint16
	EntriesSize   uint64
}

type fatbinEntryHeader struct {
	Kind, _          uint16
	Size             uint32
	PayloadSize      uint64 // with padding
	CompressedSize   uint32
	_, _             uint32
	Architecture     uint32
	_, Flags, _      uint64
	DecompressedSize uint64
}

// A fatbinEntry is the code for one architecture, still packed.
type fatbinEntry struct {
	fatbinEntryHeader
	payload window
}

// readFatbinIndex lists the entries of the fat binary with which w starts, and finds where that ends.
func readFatbinIndex(w window) (entries []fatbinEntry, end uint64, err error) {
	h, err := readStruct[fatbinHeader](w, 0)
	if err != nil {
		return nil, 0, err
	}
	if h.Version != 1 {
		return nil, 0, fmt.Errorf("version %d is not supported", h.Version)
	}
	rest, ok := w.part(uint64(h.Size), h.EntriesSize)
	if !ok || h.Size < fatbinHeaderSize {
		return nil, 0, errTruncated
	}
	for left := uint64(MaxSize); rest.size > 0; {
		var e fatbinEntry
		if e.fatbinEntryHeader, err = readStruct[fatbinEntryHeader](rest, 0); err != nil {
			return nil, 0, err
		}
		switch e.payload, ok = rest.part(uint64(e.Size), e.PayloadSize); {
		case !ok || e.Size < fatbinEntryHeaderSize:
			return nil, 0, fmt.Errorf("entry %d is damaged or cut short", len(entries)+1)
		case len(entries) == maxBundleParts:
			return nil, 0, fmt.Errorf("its entries exceed the limit of %d", maxBundleParts)
		case e.DecompressedSize > left:
			return nil, 0, errors.New("its decompressed bytes exceed the limit of 2 GiB")
		}
		left -= e.DecompressedSize
		entries, rest = append(entries, e), rest.from(uint64(e.Size)+e.PayloadSize)
	}
	return entries, uint64(h.Size) + h.EntriesSize, nil
}

// target is what the header claims. Only the code itself says whether it is for that architecture alone.
func (e *fatbinEntry) target() string { return fmt.Sprintf("sm_%d", e.Architecture) }

func (e *fatbinEntry) unpack(budget *decompressBudget) ([]byte, error) {
	if e.Kind != fatbinPTX && e.Kind != fatbinCubin {
		return nil, errors.New("it is neither PTX nor a cubin; code from -dlto must be linked first")
	}
	if e.Flags&(fatbinLZ4|fatbinZstd) == 0 {
		return e.payload.readAll()
	}
	packed, err := e.payload.read(0, uint64(e.CompressedSize))
	if err != nil {
		return nil, err
	}
	if e.Flags&fatbinZstd != 0 {
		return budget.decompress(decodeZstd, packed, e.DecompressedSize)
	}
	return budget.decompress(decodeLZ4, packed, e.DecompressedSize)
}

func readFatbin(data []byte) ([]bundlePart, error) {
	entries, _, err := readFatbinIndex(windowOn(data))
	parts, budget := make([]bundlePart, len(entries)), newDecompressBudget(uint64(len(data)))
	for i, e := range entries {
		parts[i].id = e.target()
		parts[i].data, parts[i].err = e.unpack(budget)
	}
	return parts, err
}

func (s *scanner) fatbin(w window) (size uint64, err error) {
	entries, size, err := readFatbinIndex(w)
	for _, e := range entries {
		if s.stopped {
			break
		}
		if data, err := e.unpack(s.budget); err != nil {
			s.emit(Part{Target: Target{Processor: e.target()}, err: err})
		} else {
			s.code(windowOn(data), e.target())
		}
	}
	return size, err
}
