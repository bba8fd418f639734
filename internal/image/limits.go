package image

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxSize bounds the code for one target, and all else that is held in memory at once.
const MaxSize = 2<<30 - 1

// The other limits, which docs/reference/images.md lists. Those that are ratios keep a small file from asking for much
// work, as it could by compression, or by pointing many records at the same bytes.
const (
	maxBundleParts = 1024
	maxLabelLength = 1024 // of a bundle's entry, an archive's member or a host's section

	freeDecompressed = 256 << 20 // what a file of any size may decompress to, since an array can be mostly zeros
	maxCompression   = 256       // and what each of its bytes adds

	maxHostSections = 1 << 22
	maxSymbols      = 1 << 18 // kernels, and again variables
	maxNameLength   = 1 << 17
	maxNameSharing  = 8 // the names in a table, as a multiple of its file

	maxMetadataDepth = 16 // real metadata has 5 levels
	minMetadataMap   = 8  // bytes, on average; one real key is longer

	maxArgs      = 1 << 15
	maxArgsSize  = 1 << 20
	maxGroupSize = 1 << 20
	maxRegisters = 1 << 16

	maxLoadSize    = 1 << 36
	maxLoadAlign   = 1 << 24
	maxSegments    = 64
	maxCodePadding = 1 << 16 // machine code that is not in the file

	maxDebugGrowth  = 64 // debug sections once decompressed, and steps to read them, as multiples of the file
	maxDebugRecords = 1 << 22
	maxPathLength   = 4096
	maxInlineDepth  = 256

	maxListed = 32 // things that one error names
)

// CheckSize refuses more than [MaxSize] bytes.
func CheckSize(size uint64) error {
	if size > MaxSize {
		return fmt.Errorf("its %d bytes exceed the limit of 2 GiB", size)
	}
	return nil
}

// ReadAll reads an image from a stream that may have no end.
func ReadAll(r io.Reader) ([]byte, error) { return readAtMost(r, MaxSize) }

func readAtMost(r io.Reader, limit int) ([]byte, error) {
	var chunks [][]byte // joined only if they are not too many
	for size := 0; ; {
		chunk := make([]byte, min(max(size, 1<<16), 1<<24))
		n, err := io.ReadFull(r, chunk)
		chunks, size = append(chunks, chunk[:n]), size+n
		switch {
		case size > limit:
			return nil, fmt.Errorf("it exceeds the limit of %d bytes", limit)
		case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
			return bytes.Join(chunks, nil), nil
		case err != nil:
			return nil, err
		}
	}
}

// Printable keeps a name from a file from steering a terminal.
func Printable(name string) string {
	if !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(name)
	}
	return name
}

// Brief makes a name from a file fit for an error.
func Brief(name string) string {
	const longest = 200
	if len(name) > longest {
		name = name[:longest] + "..."
	}
	return Printable(name)
}

// listed joins the first few of some things for a message.
func listed(things []string) string {
	if more := len(things) - maxListed; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(things[:maxListed], ", "), more)
	}
	return strings.Join(things, ", ")
}
