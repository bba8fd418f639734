package image

import (
	"bytes"
	"cmp"
	"crypto/md5"
	"encoding/binary"
	"errors"
	"fmt"
)

const (
	bundleMagic     = "__CLANG_OFFLOAD_BUNDLE__"
	compressedMagic = "CCOB"
	hostKind        = "host-"
	// hostID names the entry that clang's tools expect in every bundle.
	hostID = hostKind + "x86_64-unknown-linux-gnu-"

	bundleAlign    = 8
	partHeaderSize = 24 // offset, size and the length of the id
)

// A bundlePart is one file in a bundle, where its id is "KIND-TRIPLE-TARGET", or in a fat binary.
type bundlePart struct {
	id   string
	data []byte
	err  error // why it has no data
}

// WriteBundle returns the uncompressed bundle of some entries.
func WriteBundle(entries []Entry) []byte { return WriteBundleWithHost(nil, entries) }

// WriteBundleWithHost also fills the host's entry, which loaders pass over.
func WriteBundleWithHost(host []byte, entries []Entry) []byte {
	parts := []bundlePart{{id: hostID, data: host}}
	for _, e := range entries {
		// The bundler knows no kind for CUDA, and takes any triple under "hip".
		kind := "hip"
		if e.Format == CodeObject {
			kind = "hipv4"
		}
		parts = append(parts, bundlePart{id: fmt.Sprintf("%s-%s--%v", kind, e.Target.Triple(), e.Target), data: e.Data})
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

// HostEntry returns what [WriteBundleWithHost] put in the host's entry. For any other data it is empty.
func HostEntry(data []byte) []byte {
	index, _, err := readBundleIndex(windowOn(data))
	if err != nil || len(index) == 0 || index[0].id != hostID {
		return nil
	}
	host, _ := span(data, index[0].offset, index[0].size)
	return host
}

func readBundle(data []byte) ([]bundlePart, error) {
	if bytes.HasPrefix(data, []byte(compressedMagic)) {
		var err error
		if data, err = decompressBundle(data, newDecompressBudget(uint64(len(data)))); err != nil {
			return nil, err
		}
	}
	index, _, err := readBundleIndex(windowOn(data))
	parts := make([]bundlePart, len(index))
	for i, e := range index {
		parts[i].id = e.id
		parts[i].data, _ = span(data, e.offset, e.size)
	}
	return parts, err
}

// A bundleEntry is where a part lies, which has been checked.
type bundleEntry struct {
	id           string
	offset, size uint64
}

// readBundleIndex reads the head of the uncompressed bundle with which w starts, and finds where the bundle ends.
func readBundleIndex(w window) (index []bundleEntry, end uint64, err error) {
	head := w.peek(len(bundleMagic) + 8)
	rest, ok := bytes.CutPrefix(head, []byte(bundleMagic))
	if !ok {
		return nil, 0, errors.New("what is compressed in it is not a bundle")
	}
	if len(rest) < 8 {
		return nil, 0, errTruncated
	}
	le := binary.LittleEndian
	count := le.Uint64(rest)
	if count > maxBundleParts {
		return nil, 0, fmt.Errorf("%d entries exceed the limit of %d", count, maxBundleParts)
	}
	next, total := uint64(len(head)), uint64(0)
	for range count {
		header, err := w.read(next, partHeaderSize)
		if err != nil {
			return nil, 0, errTruncated
		}
		idLength := le.Uint64(header[16:])
		if idLength > maxLabelLength {
			return nil, 0, fmt.Errorf("an entry's id of %d bytes exceeds the limit of %d", idLength, maxLabelLength)
		}
		id, err := w.read(next+partHeaderSize, idLength)
		if err != nil {
			return nil, 0, errTruncated
		}
		e := bundleEntry{string(id), le.Uint64(header), le.Uint64(header[8:])}
		if _, ok := w.part(e.offset, e.size); !ok {
			return nil, 0, fmt.Errorf("entry %.100q lies outside its %d bytes; is it cut short?", id, w.size)
		}
		next += partHeaderSize + uint64(len(id))
		index, end = append(index, e), max(end, e.offset+e.size)
		total += e.size
	}
	if total > end {
		return nil, 0, errors.New("its entries overlap")
	}
	return index, max(end, next), nil
}

// compressedHeader is what precedes the compressed bytes of a bundle.
type compressedHeader struct {
	length uint64 // of the header
	total  uint64 // with the compressed bytes; zero in version 1, which does not say
	method uint16
	size   uint64 // once decompressed
	hash   []byte // the first half of the MD5 sum of the decompressed bytes
}

func readCompressedHeader(data []byte) (h compressedHeader, err error) {
	const commonSize = 8 // magic, version, method
	if len(data) < commonSize {
		return h, errTruncated
	}
	le := binary.LittleEndian
	version := le.Uint16(data[4:])
	length, ok := map[uint16]uint64{1: 20, 2: 24, 3: 32}[version]
	if !ok {
		return h, fmt.Errorf("version %d of the compressed format is not supported", version)
	}
	if uint64(len(data)) < length {
		return h, errTruncated
	}
	h = compressedHeader{length: length, method: le.Uint16(data[6:]), hash: data[length-8 : length]}
	switch version {
	case 1:
		h.size = uint64(le.Uint32(data[8:]))
		return h, nil
	case 2:
		h.total, h.size = uint64(le.Uint32(data[8:])), uint64(le.Uint32(data[12:]))
	case 3:
		h.total, h.size = le.Uint64(data[8:]), le.Uint64(data[16:])
	}
	if h.total < length {
		return h, errTruncated
	}
	return h, nil
}

func decompressBundle(data []byte, budget *decompressBudget) ([]byte, error) {
	h, err := readCompressedHeader(data)
	if err != nil {
		return nil, err
	}
	payload, ok := span(data, h.length, cmp.Or(h.total, uint64(len(data)))-h.length)
	if !ok {
		return nil, errTruncated
	}
	out, err := budget.decompress(map[uint16]codec{0: decodeZlib, 1: decodeZstd}[h.method], payload, h.size)
	if err != nil {
		return nil, err
	}
	if sum := md5.Sum(out); !bytes.HasPrefix(sum[:], h.hash) {
		return nil, errors.New("its decompressed bytes do not match their checksum")
	}
	return out, nil
}
