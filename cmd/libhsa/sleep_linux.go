package main

/*
#cgo LDFLAGS: -Wl,-wrap,pthread_sigmask

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bridge.h"

// The signal that ends a sleep. The C library cancels threads with it, so no program uses it.
enum { WAKE_SIGNAL = 32 };

// Go sets the mask around the start of each thread, and the C library's function would unblock WAKE_SIGNAL.
__attribute__((visibility("hidden"))) int __wrap_pthread_sigmask(int how, const sigset_t *set, sigset_t *old) {
  uint64_t mask = 0;
  if (set) memcpy(&mask, set, sizeof mask);
  if (how == SIG_SETMASK) mask |= UINT64_C(1) << (WAKE_SIGNAL - 1);
  return syscall(SYS_rt_sigprocmask, how, set ? &mask : NULL, old, sizeof mask) == 0 ? 0 : errno;
}

static uint64_t signal_mask(const struct front *front) { return front->signal_mask(); }
*/
import "C"

import (
	"context"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A thread has its signals blocked while it is in Go, but must take them during a wait, which can last for ever. So it
// sleeps in sigtimedwait, where the kernel treats them as unblocked and yet runs no handler. It puts back what it gets,
// and leaves Go to take it.

const (
	wakeSignal = C.WAKE_SIGNAL
	queued     = -1 // SI_QUEUE, which tells that signal from a cancellation

	// setuid sends this to each thread and waits, with a lock that Go needs to start one. So it is never held back.
	setXIDSignal = 33
)

// signalSet is the kernel's sigset_t.
type signalSet uint64

func setOf(signal int32) signalSet { return 1 << (signal - 1) }

func (host) Await(thread uint64, wait func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	done := make(chan struct{})
	go func() {
		wait(ctx)
		close(done)
		queueSignal(thread, &unix.Siginfo{Signo: wakeSignal, Code: queued})
	}()

	var taken []*unix.Siginfo
	unblocked := ^signalSet(C.signal_mask(front)) &^ setOf(setXIDSignal)
	for set := unblocked | setOf(wakeSignal); ; {
		info := takeSignal(set, nil)
		if info.Signo == wakeSignal && info.Code == queued {
			break
		}
		if info.Signo != int32(unix.SIGUSR1) || !takeRequest() {
			cancel()
			taken, set = append(taken, info), setOf(wakeSignal)
		}
	}
	<-done
	// Real-time signals of one number keep their order only if those that have come since are put back too.
	for len(taken) > 0 && taken[0].Signo > wakeSignal {
		info := takeSignal(setOf(taken[0].Signo), new(unix.Timespec))
		if info == nil {
			break
		}
		taken = append(taken, info)
	}
	for _, info := range taken {
		queueSignal(thread, info)
	}
}

var process = uintptr(unix.Getpid())

func queueSignal(thread uint64, info *unix.Siginfo) {
	for {
		_, _, errno := unix.RawSyscall6(unix.SYS_RT_TGSIGQUEUEINFO,
			process, uintptr(thread), uintptr(info.Signo), uintptr(unsafe.Pointer(info)), 0, 0)
		if errno != unix.EAGAIN {
			return
		}
		time.Sleep(time.Millisecond) // the user's other processes have too many pending
	}
}

// takeSignal returns nil if the timeout passes, and there is one.
func takeSignal(set signalSet, timeout *unix.Timespec) *unix.Siginfo {
	info := new(unix.Siginfo)
	for {
		switch errno := sigtimedwait(&set, info, timeout); {
		case errno == 0:
			return info
		case timeout != nil:
			return nil
		}
	}
}

// sigtimedwait gives the thread's share of GOMAXPROCS to the kernels' workers at once. After a plain system call, Go
// can take 20 ms to notice that it is free.
//
//go:nosplit
//go:norace
func sigtimedwait(set *signalSet, info *unix.Siginfo, timeout *unix.Timespec) syscall.Errno {
	entersyscallblock()
	_, _, errno := syscall.RawSyscall6(unix.SYS_RT_SIGTIMEDWAIT, uintptr(unsafe.Pointer(set)),
		uintptr(unsafe.Pointer(info)), uintptr(unsafe.Pointer(timeout)), unsafe.Sizeof(*set), 0, 0)
	exitsyscall()
	return errno
}

// Go's runtime keeps these two open to other packages.

//go:linkname entersyscallblock runtime.entersyscallblock
func entersyscallblock()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()
