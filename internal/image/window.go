package image

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
)

var errTruncated = errors.New("it is cut short")

// A window is a range of a file that may be too large to read whole.
type window struct {
	file         io.ReaderAt
	offset, size uint64
}

func windowOn(data []byte) window {
	return window{file: bytes.NewReader(data), size: uint64(len(data))}
}

// part narrows the window, or returns false if the range lies outside it.
func (w window) part(offset, size uint64) (window, bool) {
	if offset > w.size || size > w.size-offset {
		return window{}, false
	}
	return window{w.file, w.offset + offset, size}, true
}

// from drops the window's first bytes, or all if it has fewer.
func (w window) from(offset uint64) window {
	offset = min(offset, w.size)
	return window{w.file, w.offset + offset, w.size - offset}
}

func (w window) read(offset, size uint64) ([]byte, error) {
	part, ok := w.part(offset, size)
	if !ok {
		return nil, errTruncated
	}
	if err := CheckSize(size); err != nil {
		return nil, err
	}
	data := make([]byte, size)
	if n, err := w.file.ReadAt(data, int64(part.offset)); n < len(data) {
		return nil, err
	}
	return data, nil
}

func (w window) readAll() ([]byte, error) { return w.read(0, w.size) }

// readStruct decodes the little-endian T at an offset.
func readStruct[T any](w window, offset uint64) (value T, err error) {
	data, err := w.read(offset, uint64(binary.Size(value)))
	if err == nil {
		_, err = binary.Decode(data, binary.LittleEndian, &value)
	}
	return value, err
}

// peek returns up to n of the first bytes, and none if they cannot be read.
func (w window) peek(n int) []byte {
	data, _ := w.read(0, min(uint64(n), w.size))
	return data
}

// afterZeros drops the zeros with which the window starts.
func (w window) afterZeros() window {
	for size := headSize; ; size = min(2*size, 1<<16) {
		chunk := w.peek(size)
		rest := bytes.TrimLeft(chunk, "\x00")
		if w = w.from(uint64(len(chunk) - len(rest))); len(chunk) == 0 || len(rest) > 0 {
			return w
		}
	}
}
