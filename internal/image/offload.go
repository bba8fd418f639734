package image

import (
	"bytes"
	"errors"
	"fmt"
)

// An offload binary is LLVM's container for OpenMP, and for HIP and CUDA under clang's new driver. Version 1 holds one
// image, and version 2 any number.

const offloadBinaryMagic = "\x10\xff\x10\xad"

// All offsets are from the start of the header.
type (
	offloadHeader struct {
		_, Version    uint32
		Size, Entries uint64
		Count         uint64 // in version 1, the size of the entry instead
	}
	offloadEntry struct{ _, Strings, StringCount, Image, ImageSize uint64 }
)

const offloadEntrySize = 40

func (s *scanner) offloadBinary(w window) (size uint64, err error) {
	header, err := readStruct[offloadHeader](w, 0)
	if err != nil {
		return 0, err
	}
	pairSize := uint64(24) // the offsets of a key and its value, and the size of the value
	switch header.Version {
	case 1:
		header.Count, pairSize = 1, 16
	case 2:
	default:
		return 0, fmt.Errorf("version %d is not supported", header.Version)
	}
	if header.Count > maxBundleParts {
		return 0, fmt.Errorf("%d entries exceed the limit of %d", header.Count, maxBundleParts)
	}
	w, _ = w.part(0, header.Size) // empty if that is too large
	entries, ok := w.part(header.Entries, header.Count*offloadEntrySize)
	if !ok || header.Size < offloadEntrySize {
		return 0, errTruncated
	}
	bytesLeft := w.size
	for i := range header.Count {
		entry, err := readStruct[offloadEntry](entries, i*offloadEntrySize)
		contents, ok := w.part(entry.Image, entry.ImageSize)
		switch {
		case err != nil:
			return 0, err
		case !ok:
			s.fail(fmt.Errorf("entry %d: %w", i+1, errTruncated))
		case contents.size > bytesLeft:
			return 0, errors.New("its entries overlap")
		case contents.size > 0: // or it has only metadata
			bytesLeft -= contents.size
			s.code(contents, entry.label(w, pairSize))
		}
	}
	return header.Size, nil
}

// label returns the entry's architecture, or else its triple, which may name one too.
func (e offloadEntry) label(w window, pairSize uint64) (label string) {
	text := func(offset uint64) string {
		text, _, _ := bytes.Cut(w.from(offset).peek(maxLabelLength), []byte{0})
		return string(text)
	}
	const maxStrings = 16
	for i := range min(e.StringCount, maxStrings) {
		pair, err := readStruct[[2]uint64](w.from(e.Strings), i*pairSize)
		if err != nil {
			break
		}
		switch key, value := text(pair[0]), text(pair[1]); {
		case key == "arch" && value != "":
			return value
		case key == "triple":
			label = value
		}
	}
	return label
}
