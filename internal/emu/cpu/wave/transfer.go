package wave

import (
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/mem"
)

// transfer performs one lane's load or store so that it does not tear if it is aligned.
//
// Kernels and the host order their accesses by means that the race detector cannot see.
//
//go:norace
func transfer(op ir.Op, host uint64, data []byte) {
	to, from := data, mem.Bytes(host, uint64(len(data)))
	if op == ir.Store {
		to, from = from, to
	}
	switch aligned12 := len(data) == 12 && host%16 == 0; {
	case aligned12 && op == ir.Store:
		mem.Store12(mem.At[[16]byte](host), (*[12]byte)(data))
	case aligned12:
		var whole [16]byte
		mem.Move16(&whole, mem.At[[16]byte](host)) // The last word lies in the same page.
		*(*[12]byte)(data) = [12]byte(whole[:])
	default:
		move(to, from)
	}
}

// move copies in the widest pieces that fit.
//
//go:norace
func move(to, from []byte) {
	for ; len(from) >= 16; to, from = to[16:], from[16:] {
		mem.Move16((*[16]byte)(to), (*[16]byte)(from))
	}
	if len(from) >= 8 {
		*(*[8]byte)(to), to, from = [8]byte(from), to[8:], from[8:]
	}
	if len(from) >= 4 {
		*(*[4]byte)(to), to, from = [4]byte(from), to[4:], from[4:]
	}
	if len(from) >= 2 {
		*(*[2]byte)(to), to, from = [2]byte(from), to[2:], from[2:]
	}
	if len(from) > 0 {
		to[0] = from[0]
	}
}

// TransferNeighbours performs a load or a store for lanes whose whole words follow each other, in memory as in Data.
// The caller has checked the addresses.
func (r *Request) TransferNeighbours(lane, count int, host uint64) {
	data := r.Data[lane*r.Pitch:][:count*r.Pitch]
	if r.Pitch != 12 { // Pieces of 16 bytes cut no other size of lane.
		transfer(r.Op, host, data)
		return
	}
	for ; len(data) > 0; host, data = host+12, data[12:] {
		transfer(r.Op, host, data[:12])
	}
}
