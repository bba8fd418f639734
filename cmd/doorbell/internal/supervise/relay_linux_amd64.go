package supervise

import (
	"encoding/binary"
	"syscall"

	"golang.org/x/sys/unix"
)

// relay passes on the signals that the program has not had itself. To tell those from a terminal's, which go to the
// whole group, it needs the sender. So its handler is in assembly, and writes the start of siginfo_t to a pipe.
type relay struct{ pipe [2]int }

// signalInfo is that start.
type signalInfo struct{ Number, _, Code, _, Sender, _ int32 }

// handlerPipe is where the handler writes.
var handlerPipe int

func handlerAddresses() (handler, restorer uint64)

func newRelay() (*relay, error) {
	r := new(relay)
	if err := unix.Pipe2(r.pipe[:], unix.O_CLOEXEC); err != nil {
		return nil, err
	}
	handlerPipe = r.pipe[1]
	return r, unix.SetNonblock(handlerPipe, true)
}

func (*relay) catch(signals []syscall.Signal) {
	const withInfo, withRestorer, onStack, restart = 0x4, 0x04000000, 0x08000000, 0x10000000
	a := action{flags: withInfo | withRestorer | onStack | restart, mask: ^uint64(0)}
	a.handler, a.restorer = handlerAddresses()
	for _, s := range signals {
		swapAction(s, &a)
	}
}

func (r *relay) forwardTo(pid int) {
	const fromKernel = 0x80
	// A terminal that hangs up tells only the leader of its session.
	session, _ := unix.Getsid(0)
	leader := session == unix.Getpid()
	var info signalInfo
	raw := make([]byte, binary.Size(info))
	for {
		if n, _ := unix.Read(r.pipe[0], raw); n != len(raw) {
			continue
		}
		_, _ = binary.Decode(raw, binary.NativeEndian, &info)
		s := syscall.Signal(info.Number)
		switch {
		case info.Code != fromKernel:
			if int(info.Sender) == pid {
				continue
			}
		case s == unix.SIGHUP && leader, s == unix.SIGCONT:
		case s == unix.SIGALRM, s == unix.SIGVTALRM: // a timer that was set before this process became the command
		default:
			continue
		}
		_ = unix.Kill(pid, s)
	}
}
