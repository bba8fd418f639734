package protocol

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// onSIGUSR1 calls f whenever the process gets SIGUSR1.
func onSIGUSR1(f func()) (stop func()) {
	requests, ended := make(chan os.Signal, 1), make(chan struct{})
	signal.Notify(requests, unix.SIGUSR1)
	go func() {
		defer close(ended)
		for range requests {
			f()
		}
	}()
	return func() {
		signal.Stop(requests)
		close(requests)
		<-ended
	}
}

func statusOf(path string) map[string]string {
	text, _ := os.ReadFile(path)
	status := map[string]string{}
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(line, ":")
		status[name] = strings.TrimSpace(value)
	}
	return status
}

// sleepingThreads returns "" unless all the program's threads sleep until another of them acts. Otherwise it returns a
// text that changes whenever one of them has run.
func sleepingThreads(owns func(thread uint64) bool, waiters []*waiter) string {
	const attempts = 5 // the library's own threads are awake now and then
	if hasAlarm() {
		return ""
	}
	for range attempts {
		if text, settled := readThreads(owns, waiters); settled {
			return text
		}
		time.Sleep(time.Millisecond)
	}
	return ""
}

func readThreads(owns func(thread uint64) bool, waiters []*waiter) (text string, settled bool) {
	const tasks = "/proc/self/task/"
	entries, err := os.ReadDir(tasks)
	if err != nil {
		return "", true
	}
	var threads []uint64
	for _, e := range entries {
		thread, _ := strconv.ParseUint(e.Name(), 10, 64)
		threads = append(threads, thread)
	}
	var out strings.Builder
	for _, thread := range threads {
		dir := fmt.Sprint(tasks, thread, "/")
		call, _ := os.ReadFile(dir + "syscall") // it is this thread's own read, if it is this thread's
		if owns(thread) {
			if strings.HasPrefix(string(call), "running") {
				return "", false
			}
			continue
		}
		status := statusOf(dir + "status")
		// The C library's waits sleep in sigtimedwait.
		waits := slices.ContainsFunc(waiters, func(w *waiter) bool { return w.thread == thread }) &&
			strings.HasPrefix(string(call), fmt.Sprint(unix.SYS_RT_SIGTIMEDWAIT, " "))
		if !waits && !sleepsWithoutTimeout(string(call), threads) && !strings.HasPrefix(status["State"], "Z") {
			return "", true
		}
		fmt.Fprintln(&out, thread, status["voluntary_ctxt_switches"], status["nonvoluntary_ctxt_switches"])
	}
	return out.String(), true
}

// sleepsWithoutTimeout parses a thread's /proc syscall line. It is true of a futex wait with no timeout that is private
// to the process, or holds the id of one of its threads, as that of pthread_join does.
func sleepsWithoutTimeout(call string, threads []uint64) bool {
	const wait, waitBitset, private, realTime = 0, 9, 128, 256
	var number, address, operation, value, timeout uint64
	if _, err := fmt.Sscan(call, &number, &address, &operation, &value, &timeout); err != nil {
		return false
	}
	command := uint32(operation) &^ (private | realTime)
	return number == unix.SYS_FUTEX && (command == wait || command == waitBitset) && timeout == 0 &&
		(operation&private != 0 || slices.Contains(threads, value))
}

// hasAlarm reports whether a timer is going to run code of the program's.
func hasAlarm() bool {
	if timers, _ := os.ReadFile("/proc/self/timers"); len(timers) > 0 {
		return true
	}
	alarm, _ := unix.Getitimer(unix.ItimerReal)
	caught, err := strconv.ParseUint(statusOf("/proc/self/status")["SigCgt"], 16, 64)
	return alarm.Value != unix.Timeval{} && (err != nil || caught>>(unix.SIGALRM-1)&1 != 0)
}
