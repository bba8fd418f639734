package supervise

import (
	"errors"
	"os"
	"runtime"
	"slices"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// forwarded are the signals that go on to the program, with the real-time ones. Go's runtime needs the others.
var forwarded = []syscall.Signal{
	unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGABRT, unix.SIGUSR1, unix.SIGUSR2, unix.SIGPIPE, unix.SIGALRM,
	unix.SIGTERM, unix.SIGCONT, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU, unix.SIGXCPU, unix.SIGXFSZ, unix.SIGVTALRM,
	unix.SIGWINCH, unix.SIGIO, unix.SIGPWR,
}

const firstRealTime, lastRealTime = syscall.Signal(34), syscall.Signal(64)

// Run runs a program in this process group, with these streams, and returns its exit status. If a signal ends the
// program, the same signal ends this process. It calls ended before either. It takes over the process's signals and its
// standard input and output for good.
func Run(path string, args, env []string, ended func()) (status int, err error) {
	signals := slices.Clone(forwarded)
	for s := firstRealTime; s <= lastRealTime; s++ {
		signals = append(signals, s)
	}
	// The program must inherit the signals that are ignored, so those are caught only after the fork. It may yet handle
	// them.
	relay, err := newRelay()
	if err != nil {
		return 0, err
	}
	relay.catch(slices.DeleteFunc(slices.Clone(signals), ignored))
	runtime.LockOSThread() // the program is killed when the thread that started it ends
	pid, err := syscall.ForkExec(path, args, &syscall.ProcAttr{
		Env: env, Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Pdeathsig: unix.SIGKILL},
	})
	if err != nil {
		return 0, err
	}
	relay.catch(signals)
	go relay.forwardTo(pid)
	// The other end of a pipe must learn when the program closes its own.
	if null, err := unix.Open(os.DevNull, unix.O_RDWR, 0); err == nil {
		_, _ = unix.Dup3(null, 0, 0), unix.Dup3(null, 1, 0)
	}

	state, err := wait(pid)
	if ended(); err != nil || !state.Signaled() {
		return state.ExitStatus(), err
	}
	_ = unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}) // the core that matters is the program's
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
	raiseDefault(state.Signal())
	return 128 + int(state.Signal()), nil // as PID 1 in a container, this process survives the signal
}

// wait stops this process whenever job control stops the program, so that the shell gets its terminal back. SIGSTOP is
// left out: whoever sent that will continue only the program.
func wait(pid int) (state unix.WaitStatus, err error) {
	for {
		switch _, err = unix.Wait4(pid, &state, unix.WUNTRACED, nil); {
		case errors.Is(err, unix.EINTR):
		case err != nil || !state.Stopped():
			return state, err
		case state.StopSignal() != unix.SIGSTOP:
			raiseDefault(state.StopSignal())
		}
	}
}

// action is the kernel's struct sigaction. The zero value is the default action.
type action struct{ handler, flags, restorer, mask uint64 }

// swapAction goes past Go's runtime, which has no way to restore a default action or to tell who sent a signal.
func swapAction(s syscall.Signal, to *action) (old action) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION,
		uintptr(s), uintptr(unsafe.Pointer(to)), uintptr(unsafe.Pointer(&old)), unsafe.Sizeof(old.mask), 0, 0)
	return old
}

func ignored(s syscall.Signal) bool { return swapAction(s, nil).handler == 1 }

// raiseDefault raises a signal with its default action, which stops or ends this process. The thread must be locked.
func raiseDefault(s syscall.Signal) {
	old := swapAction(s, &action{})
	var set unix.Sigset_t
	set.Val[0] = 1 << (s - 1)
	_ = unix.PthreadSigmask(unix.SIG_UNBLOCK, &set, nil)
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), s)
	swapAction(s, &old)
}
