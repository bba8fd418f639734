package image

import (
	"bytes"
	"compress/zlib"
	"crypto/md5"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
)

const (
	bundleMagic     = "__CLANG_OFFLOAD_BUNDLE__"
	compressedMagic = "CCOB"
	hostKind        = "host-"
	// hostID names the empty entry that clang's tools expect in every bundle.
	hostID = hostKind + "x86_64-unknown-linux-gnu-"

	bundleAlign    = 8
	partHeaderSize = 24 // offset, size and the length of the id

	maxBundleParts  = 1024
	maxDecompressed = 2<<30 - 1
)

var errBundleCut = errors.New("it is cut short")

// A bundlePart is one file in a bundle. Its id is "KIND-TRIPLE-TARGET".
type bundlePart struct {
	id   string
	data []byte
}

// WriteBundle returns the uncompressed bundle of some entries.
func WriteBundle(entries []Entry) []byte {
	parts := []bundlePart{{id: hostID}}
	for _, e := range entries {
		// The bundler knows no kind for CUDA, and takes any triple under "hip".
		kind := "hip"
		if e.Format == CodeObject {
			kind = "hipv4"
		}
		parts = append(parts, bundlePart{fmt.Sprintf("%s-%s--%v", kind, e.Target.Triple(), e.Target), e.Data})
	}
	le := binary.LittleEndian
	out := le.AppendUint64([]byte(bundleMagic), uint64(len(parts)))
	end := len(out)
	for _, p := range parts {
		end += partHeaderSize + len(p.id)
	}
	for _, p := range parts {
		offset := alignUp(end, bundleAlign)
		for _, field := range []int{offset, len(p.data), len(p.id)} {
			out = le.AppendUint64(out, uint64(field))
		}
		out = append(out, p.id...)
		end = offset + len(p.data)
	}
	for _, p := range parts {
		out = append(out, make([]byte, alignUp(len(out), bundleAlign)-len(out))...)
		out = append(out, p.data...)
	}
	return out
}

func readBundle(data []byte) ([]bundlePart, error) {
	if bytes.HasPrefix(data, []byte(compressedMagic)) {
		var err error
		if data, err = decompressBundle(data); err != nil {
			return nil, err
		}
	}
	rest, ok := bytes.CutPrefix(data, []byte(bundleMagic))
	if !ok {
		return nil, errors.New("what is compressed in it is not a bundle")
	}
	if len(rest) < 8 {
		return nil, errBundleCut
	}
	le := binary.LittleEndian
	count, rest := le.Uint64(rest), rest[8:]
	if count > maxBundleParts {
		return nil, fmt.Errorf("%d entries exceed the limit of %d", count, maxBundleParts)
	}
	parts := make([]bundlePart, count)
	for i := range parts {
		if len(rest) < partHeaderSize {
			return nil, errBundleCut
		}
		id, ok := span(rest, partHeaderSize, le.Uint64(rest[16:]))
		if !ok {
			return nil, errBundleCut
		}
		contents, ok := span(data, le.Uint64(rest), le.Uint64(rest[8:]))
		if !ok {
			return nil, fmt.Errorf("entry %.100q lies outside its %d bytes; is it cut short?", id, len(data))
		}
		parts[i], rest = bundlePart{string(id), contents}, rest[partHeaderSize+len(id):]
	}
	return parts, nil
}

// compressedHeader is what precedes the compressed bytes of a bundle.
type compressedHeader struct {
	method uint16
	size   uint64 // once decompressed
	hash   []byte // the first half of the MD5 sum of the decompressed bytes
}

func readCompressedHeader(data []byte) (h compressedHeader, payload []byte, err error) {
	const commonSize = 8 // magic, version, method
	if len(data) < commonSize {
		return h, nil, errBundleCut
	}
	le := binary.LittleEndian
	version := le.Uint16(data[4:])
	headerSize, ok := map[uint16]uint64{1: 20, 2: 24, 3: 32}[version]
	if !ok {
		return h, nil, fmt.Errorf("version %d of the compressed format is not supported", version)
	}
	total := uint64(len(data))
	if total < headerSize {
		return h, nil, errBundleCut
	}
	h = compressedHeader{method: le.Uint16(data[6:]), hash: data[headerSize-8 : headerSize]}
	switch version {
	case 1:
		h.size = uint64(le.Uint32(data[8:]))
	case 2:
		total, h.size = uint64(le.Uint32(data[8:])), uint64(le.Uint32(data[12:]))
	case 3:
		total, h.size = le.Uint64(data[8:]), le.Uint64(data[16:])
	}
	if payload, ok = span(data, headerSize, total-headerSize); !ok {
		return h, nil, errBundleCut
	}
	return h, payload, nil
}

func decompressBundle(data []byte) ([]byte, error) {
	h, payload, err := readCompressedHeader(data)
	if err != nil {
		return nil, err
	}
	if h.size > maxDecompressed {
		return nil, fmt.Errorf("its %d decompressed bytes exceed the limit of 2 GiB", h.size)
	}
	r, err := decompressor(h.method, bytes.NewReader(payload))
	if err != nil {
		return nil, fmt.Errorf("decompressing: %w", err)
	}
	defer r.Close()
	// The buffer grows with the bytes that arrive, since the stated size may be damaged.
	out, err := io.ReadAll(io.LimitReader(r, int64(h.size)))
	if err != nil {
		return nil, fmt.Errorf("decompressing: %w", err)
	}
	if sum := md5.Sum(out); uint64(len(out)) != h.size || !bytes.HasPrefix(sum[:], h.hash) {
		return nil, errors.New("its decompressed bytes do not match their size and checksum")
	}
	return out, nil
}

func decompressor(method uint16, r io.Reader) (io.ReadCloser, error) {
	const zlibMethod, zstdMethod = 0, 1
	switch method {
	case zlibMethod:
		return zlib.NewReader(r)
	case zstdMethod:
		d, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true))
		if err != nil {
			return nil, err
		}
		return d.IOReadCloser(), nil
	}
	return nil, fmt.Errorf("unknown method %d", method)
}
