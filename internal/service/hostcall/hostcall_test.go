package hostcall

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
)

type recorder struct{ text strings.Builder }

func (r *recorder) Print(text []byte, _ bool) { r.text.Write(text) }
func (*recorder) Allocate(uint64) uint64      { return 0 }
func (*recorder) Free(uint64) bool            { return true }

const testPackets = 4

func newTestBuffer() *Buffer {
	return NewBuffer(make([]byte, BufferSize(testPackets)), 0, testPackets, 0)
}

// post makes packet 1 the only one that is ready, with a request from lane 0.
func post(b *Buffer, service uint64, request slot) {
	*b.slot(1, 0) = request
	b.header(1)[nextWord].Store(0)
	b.header(1)[lanesWord].Store(1)
	b.header(1)[serviceWord].Store(service | readyFlag)
	b.words[readyStackField].Store(1)
}

func TestBadRequestsAreErrors(t *testing.T) {
	for name, damage := range map[string]func(*Buffer){
		"a call of a host function": func(b *Buffer) { post(b, 1, slot{0x1000}) },
		"a message never begun":     func(b *Buffer) { post(b, printService, slot{7<<idShift | endFlag}) },
		"a stack that is a cycle": func(b *Buffer) {
			post(b, memoryService, slot{})
			b.header(1)[nextWord].Store(1)
		},
	} {
		b := newTestBuffer()
		if damage(b); NewServer(new(recorder)).Serve(b) == nil {
			t.Errorf("%s was served", name)
		}
	}
}

func TestUnfinishedMessagesAreBounded(t *testing.T) {
	b, s := newTestBuffer(), NewServer(new(recorder))
	s.held = maxHeld - 100
	post(b, printService, slot{beginFlag | 7<<lengthShift})
	if err := s.Serve(b); !errors.Is(err, errTooMuchText) {
		t.Errorf("got %v", err)
	}
}

// Whatever the buffers hold, the host neither panics nor hangs, and goes on to serve a proper call.
func TestRandomContents(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func() uint64 {
		var word [8]byte
		for i := range word {
			word[i] = "%%%s*.ldfp9\x00"[random.IntN(12)]
		}
		return binary.LittleEndian.Uint64(word[:])
	}
	host := new(recorder)
	b, s, calls := newTestBuffer(), NewServer(host), make(PrintBuffer, 128)
	for range 500 {
		post(b, printService, slot{random.Uint64N(1 << 10), random.Uint64(), text(), text(), text(), text()})
		b.header(1)[lanesWord].Store(random.Uint64())
		b.header(1)[nextWord].Store(random.Uint64N(2) * random.Uint64())
		_ = s.Serve(b)

		for i := 0; i < len(calls); i += 8 {
			binary.LittleEndian.PutUint64(calls[i:], text())
		}
		binary.LittleEndian.PutUint32(calls[printHeaderSize:], random.Uint32N(600))
		calls.Drain(nil, host.Print)
		host.text.Reset()
	}
	post(b, printService, slot{beginFlag | endFlag | 3<<lengthShift, 0, '%' | 'd'<<8, 42})
	if err := s.Serve(b); err != nil || host.text.String() != "42" || b.slot(1, 0)[0] != 2 {
		t.Errorf("got %q, result %d and error %v", &host.text, b.slot(1, 0)[0], err)
	}
}
