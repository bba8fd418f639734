package image

import (
	"bytes"
	"compress/zlib"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// A codec fills dst from src, as far as that reaches.
type codec func(dst, src []byte) (n int, err error)

// A decompressBudget is how many more bytes the compressed parts of one file may grow to.
type decompressBudget uint64

func newDecompressBudget(fileSize uint64) *decompressBudget {
	return new(decompressBudget(freeDecompressed + maxCompression*fileSize))
}

// decompress returns exactly the size that the file states, which is checked before anything is allocated.
func (a *decompressBudget) decompress(decode codec, packed []byte, size uint64) ([]byte, error) {
	switch {
	case decode == nil:
		return nil, errors.New("its method of compression is unknown")
	case size > MaxSize:
		return nil, fmt.Errorf("its %d decompressed bytes exceed the limit of 2 GiB", size)
	case size > uint64(*a):
		return nil, fmt.Errorf("its %d decompressed bytes exceed the limit for a file this small, which leaves %d",
			size, *a)
	}
	*a -= decompressBudget(size)
	data := make([]byte, size)
	n, err := decode(data, packed)
	if err != nil {
		return nil, fmt.Errorf("decompressing: %w", err)
	}
	if n != len(data) {
		return nil, fmt.Errorf("it decompresses to %d bytes, not %d", n, size)
	}
	return data, nil
}

func decodeZlib(dst, src []byte) (int, error) {
	r, err := zlib.NewReader(bytes.NewReader(src))
	if err != nil {
		return 0, err
	}
	return io.ReadFull(r, dst)
}

// decodeZstd does not stream, for that would allocate whatever window a frame asks for.
func decodeZstd(dst, src []byte) (int, error) {
	d, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true))
	if err != nil {
		return 0, err
	}
	defer d.Close()
	out, err := d.DecodeAll(src, dst[:0])
	if len(out) == len(dst) && (errors.Is(err, zstd.ErrMagicMismatch) || errors.Is(err, io.ErrUnexpectedEOF)) {
		err = nil // padding follows the frame
	}
	if len(out) > 0 && len(dst) > 0 && &out[0] != &dst[0] { // it may move for want of spare capacity
		copy(dst, out)
	}
	return len(out), err
}

// decodeLZ4 reads one block, with no frame.
func decodeLZ4(dst, src []byte) (int, error) { return lz4.UncompressBlock(src, dst) }
