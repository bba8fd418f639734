// Package rpc serves the remote procedure calls through which LLVM's libc for GPUs does stdio, gets memory and exits.
// The protocol is that of LLVM 22.
//
// Both sides share an array of ports. A port has a slot of 64 bytes for each lane of a wave, a header with an opcode
// and the active lanes, and a mailbox for each side. The client owns the slots while the two mailboxes are equal, and
// either side hands them over by flipping its own. So only loads and stores cross the bus. A call is a fixed sequence
// of such turns, which is written here as a coroutine (port.go, calls.go).
package rpc

import (
	"encoding/binary"
	"fmt"
	"iter"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/doorbell/doorbell/internal/service"
)

const (
	// ClientSymbol is the variable through which a program finds the ports.
	ClientSymbol = "__llvm_rpc_client"

	// ClientSize is its size: the number of ports, four pointers, and a lock bit for each of up to 4,096 ports.
	ClientSize = 5*8 + 4096/8
)

// ports is how many calls can be under way. A wave waits for a free one.
const ports = 256

// shared is the start of the memory that both sides use. The slots follow.
type shared struct {
	server, client [ports]atomic.Uint32 // the mailboxes
	headers        [ports]header
}

type header struct {
	lanes  uint64
	opcode opcode
	_      uint32
}

type slot [8]uint64

func (s *slot) bytes() []byte { return unsafe.Slice((*byte)(unsafe.Pointer(s)), unsafe.Sizeof(*s)) }

// MemorySize returns the bytes that a server needs for waves of some size.
func MemorySize(waveSize int) int {
	return int(unsafe.Sizeof(shared{})) + ports*waveSize*int(unsafe.Sizeof(slot{}))
}

// Client returns the value of [ClientSymbol] for a server whose memory kernels see at addr.
func Client(addr uint64) []byte {
	var s shared
	client := make([]byte, ClientSize)
	binary.LittleEndian.PutUint32(client, ports)
	for i, offset := range [...]uintptr{0, unsafe.Offsetof(s.client), unsafe.Offsetof(s.headers), unsafe.Sizeof(s)} {
		binary.LittleEndian.PutUint64(client[8*(1+i):], addr+uint64(offset))
	}
	return client
}

// A Host is what calls act on, besides the file system.
type Host struct {
	Stdin, Stdout, Stderr *os.File
	Alloc                 service.AllocFunc
}

// ExitError is how a server says that the program has called exit or abort.
type ExitError struct{ Status int }

func (e *ExitError) Error() string {
	return fmt.Sprint("the program has exited with status ", e.Status)
}

// A Server answers one program. Only Detach may be called while another method runs.
type Server struct {
	host     Host
	waveSize int
	files    files
	blocks   service.Blocks
	calls    [ports]*call // those that are under way
	held     uint64       // the bytes that they have been sent, or have read

	mu     sync.Mutex // never held while a call acts, since that can block
	shared *shared    // nil once it is detached
	slots  []slot
}

// A call is the coroutine that serves a port.
type call struct {
	port
	resume func() (struct{}, bool)
	stop   func()
}

// NewServer sets up memory of [MemorySize] bytes.
func NewServer(memory []byte, waveSize int, host Host) *Server {
	clear(memory)
	return &Server{
		host:     host,
		waveSize: waveSize,
		files:    newFiles(host),
		shared:   (*shared)(unsafe.Pointer(&memory[0])),
		slots:    unsafe.Slice((*slot)(unsafe.Pointer(&memory[unsafe.Sizeof(shared{})])), ports*waveSize),
	}
}

// Serve answers calls until finished is closed and none is left that can go on. A client gives no notice of a call, so
// it polls, ever more slowly while there is none. After an error the program must be aborted.
func (s *Server) Serve(finished <-chan struct{}) error {
	const spinTime, maxPause = 200 * time.Microsecond, 2 * time.Millisecond
	for last := time.Now(); ; {
		var wasFinished bool // before the poll, which then sees the program's last turn
		select {
		case <-finished:
			wasFinished = true
		default:
		}
		switch progress, err := s.poll(); {
		case err != nil:
			return err
		case progress:
			last = time.Now()
		case wasFinished:
			return nil
		case time.Since(last) < spinTime:
			runtime.Gosched()
		default:
			time.Sleep(min(time.Since(last)/8, maxPause))
		}
	}
}

// poll gives a turn to each port that the server owns.
func (s *Server) poll() (progress bool, err error) {
	for index := 0; ; index++ {
		h, found := s.nextOwned(&index)
		if !found {
			return progress, nil
		}
		c := s.calls[index]
		if progress = true; c == nil {
			c = &call{port: port{server: s, index: index, header: h, slots: make([]slot, s.waveSize)}}
			c.resume, c.stop = iter.Pull(c.run)
			s.calls[index] = c
		}
		if _, more := c.resume(); !more {
			s.calls[index], s.held = nil, s.held-c.held
		}
		if c.err != nil {
			return true, c.err
		}
	}
}

// nextOwned advances index to a port that the server owns.
func (s *Server) nextOwned(index *int) (h header, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ; s.shared != nil && *index < ports; *index++ {
		if s.shared.client[*index].Load() != s.shared.server[*index].Load() {
			h = s.shared.headers[*index]
			h.lanes &= 1<<s.waveSize - 1
			return h, true
		}
	}
	return h, false
}

// Detach keeps the server out of its memory from now on, even if it is blocked in a call, such as a read of a terminal.
func (s *Server) Detach() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shared, s.slots = nil, nil
}

// Close abandons the calls that are under way, and closes the program's files. Its blocks of memory stay, since its
// waves may still be running.
func (s *Server) Close() {
	s.Detach()
	for _, c := range s.calls {
		if c != nil {
			c.stop()
		}
	}
	s.files.closeAll()
}
