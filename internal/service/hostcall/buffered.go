package hostcall

import (
	"bytes"
	"encoding/binary"
	"strconv"
	"strings"
)

// PrintBufferSize is the size of a [PrintBuffer]. A call that no longer fits prints nothing, and returns -1.
const PrintBufferSize = 4 << 20

// A PrintBuffer is where hidden_printf_buffer points. Nothing shows that a call has been written, so it can be read
// only between dispatches.
//
// It starts with two 32-bit words, the bytes that calls have taken and those that there are. A call is a control word
// of 32 bits, its format or the hash of that, and its arguments.
type PrintBuffer []byte

const (
	printHeaderSize = 8
	controlSize     = 4
	hashedFlag      = 2
	callSizeShift   = 2
)

// Formats are a program's constant formats, by their hashes.
type Formats map[uint64]string

// ParseFormats reads a code object's list of formats. The result is nil unless it is from HIP: OpenCL has the same
// list and hidden argument, and another kind of record.
func ParseFormats(list []string) Formats {
	var formats Formats
	for _, entry := range list {
		entry, isHIP := strings.CutPrefix(entry, "0:0:")
		digits, format, _ := strings.Cut(entry, ",")
		hash, err := strconv.ParseUint(digits, 16, 64)
		if !isHIP || err != nil {
			return nil
		}
		if formats == nil {
			formats = Formats{}
		}
		formats[hash] = format
	}
	return formats
}

// Reset makes the buffer empty.
func (b PrintBuffer) Reset() {
	binary.LittleEndian.PutUint32(b, 0)
	binary.LittleEndian.PutUint32(b[4:], uint32(len(b)-printHeaderSize))
}

// Drain prints the calls and resets the buffer. It stops at a call that is damaged.
func (b PrintBuffer) Drain(formats Formats, printText func(text []byte, isError bool)) {
	const budget = 1 << 30 // a short call can name a long format
	calls := arguments(b[printHeaderSize:])
	calls = bytes.Clone(calls.take(int(binary.LittleEndian.Uint32(b))))
	b.Reset()
	out := output{print: printText}
	for printed := 0; len(calls) >= controlSize && printed < budget; {
		control := binary.LittleEndian.Uint32(calls)
		size := int(control >> callSizeShift)
		if size < controlSize || size > len(calls) {
			break
		}
		var format string
		args := arguments(calls.take(size)[controlSize:])
		if control&hashedFlag != 0 {
			format = formats[args.word()]
		} else {
			format = args.string()
		}
		printed += len(format) + out.add(format, args, control&errorFlag != 0)
	}
	out.flush()
}
