package rpc

import (
	"encoding/binary"

	"github.com/doorbell/doorbell/internal/image/printf"
)

// vaList reads the arguments of a call as they lie in the kernel's va_list. Those beyond data are zeros.
type vaList struct {
	packed bool // as on AMD's GPUs, where nothing is aligned beyond 4 bytes
	data   []byte
	size   int // how much has been read

	wanted  []uint64 // the addresses of the strings that have been read
	strings []string // their text, once the client has sent it
}

func (l *vaList) Next(kind printf.Kind) (value uint64, text string, ok bool) {
	size := 8
	if kind == printf.Int {
		size = 4
	}
	if !l.packed {
		l.size += -l.size & (size - 1)
	}
	var word [8]byte
	copy(word[:size], l.data[min(l.size, len(l.data)):])
	value, l.size = binary.LittleEndian.Uint64(word[:]), l.size+size
	switch {
	case kind != printf.String:
		text = "(nullptr)"
	case value == 0:
		text = "(null)"
	case len(l.strings) > 0:
		text, l.strings = l.strings[0], l.strings[1:]
	default:
		l.wanted = append(l.wanted, value)
	}
	return value, text, true
}

// printf reads each format three times: to tell the client the size of its arguments, to ask it for the strings among
// them, and to print.
func (p *port) printf() {
	streams, formats := p.destinations(), p.receiveStrings()
	var text []byte
	format := func(lane int, list vaList) *vaList {
		list.packed = p.opcode >= opPrintStdoutPacked
		text = printf.Append(text[:0], formats[lane], &list)
		return &list
	}
	// answer is send with a second word, by which the client knows whether to send a string.
	answer := func(words func(lane int) (result int, wanted uint64)) {
		for lane, s := range p.active() {
			result, wanted := words(lane)
			s[0], s[1] = uint64(result), wanted
		}
		text = nil // which is not counted as held
		p.send()
	}
	answer(func(lane int) (int, uint64) { return format(lane, vaList{}).size, 0 })

	args, wanted, rounds := p.receiveBytes(), make([][]uint64, len(p.slots)), 0
	for lane := range p.active() {
		wanted[lane] = format(lane, vaList{data: args[lane]}).wanted
		rounds = max(rounds, len(wanted[lane]))
	}
	strings := make([][]string, len(p.slots))
	for round := 0; round < rounds && p.err == nil; round++ {
		answer(func(lane int) (int, uint64) {
			if round >= len(wanted[lane]) {
				return 0, 0
			}
			return 0, wanted[lane][round]
		})
		for lane, s := range p.receiveStrings() {
			if round < len(wanted[lane]) {
				strings[lane] = append(strings[lane], s)
			}
		}
	}

	answer(func(lane int) (int, uint64) {
		if format(lane, vaList{data: args[lane], strings: strings[lane]}); streams[lane].write(text) < len(text) {
			return -1, 0
		}
		return len(text), 0
	})
}
