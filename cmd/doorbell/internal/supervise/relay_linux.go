//go:build !amd64

package supervise

import (
	"os"
	"os/signal"
	"syscall"
)

// relay passes every signal on. It cannot tell who sent one, so the program gets those of a terminal twice.
type relay chan os.Signal

func newRelay() (relay, error) { return make(relay, 64), nil }

func (r relay) catch(signals []syscall.Signal) {
	for _, s := range signals {
		signal.Notify(r, s)
	}
}

func (r relay) forwardTo(pid int) {
	for s := range r {
		_ = syscall.Kill(pid, s.(syscall.Signal))
	}
}
