package hostcall

import (
	"bytes"
	"encoding/binary"

	"github.com/doorbell/doorbell/internal/image/printf"
)

// errorFlag, in the control word of a call, sends it to standard error.
const errorFlag = 1

// arguments are what is left of a call. A number takes 8 bytes, and a string with its NUL a multiple of that.
type arguments []byte

func (a *arguments) take(size int) []byte {
	taken := (*a)[:min(size, len(*a))]
	*a = (*a)[len(taken):]
	return taken
}

func (a *arguments) word() uint64 {
	var word [8]byte
	copy(word[:], a.take(len(word)))
	return binary.LittleEndian.Uint64(word[:])
}

func (a *arguments) string() string {
	text, _, _ := bytes.Cut(*a, []byte{0})
	a.take(len(text)&^7 + 8)
	return string(text)
}

func (a *arguments) Next(kind printf.Kind) (value uint64, text string, ok bool) {
	switch {
	case len(*a) == 0:
		return 0, "", false
	case kind == printf.String:
		return 0, a.string(), true
	}
	return a.word(), printf.NullPointer, true
}

// output gathers the text of calls, to print several at once.
type output struct {
	print func(text []byte, isError bool)
	text  []byte // for standard output
}

const batchSize = 64 << 10

// add formats a call, and returns its length. One for standard error is printed alone.
func (o *output) add(format string, args arguments, isError bool) int {
	if isError {
		o.flush()
		text := printf.Append(nil, format, &args)
		o.print(text, true)
		return len(text)
	}
	before := len(o.text)
	o.text = printf.Append(o.text, format, &args)
	length := len(o.text) - before
	if len(o.text) > batchSize {
		o.flush()
	}
	return length
}

func (o *output) flush() {
	if len(o.text) > 0 {
		o.print(o.text, false)
	}
	if o.text = o.text[:0]; cap(o.text) > 4*batchSize {
		o.text = nil
	}
}
