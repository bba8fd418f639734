package main

/*
#include "bridge.h"

static _Bool is_helper(const struct front *front, long thread) { return front->is_helper_thread(thread); }

static void adopt_main_mask(const struct front *front) { front->adopt_main_mask(); }

static void call_exit(const struct front *front) { front->call((uint64_t)front->exit, 0, 0, 0, 0); }
*/
import "C"

import (
	"bytes"
	"os"
	"runtime"
	"slices"
	"strconv"
	"time"
)

const tasks = "/proc/self/task/"

// pollPeriod is the time between two listings of the threads. One alone could miss a thread that another is starting.
const pollPeriod = 20 * time.Millisecond

// isLastThread reports whether nothing of the program's is left to run but the calling thread.
func isLastThread() bool {
	if mayRun() {
		return false
	}
	time.Sleep(pollPeriod)
	return !mayRun()
}

// exitAfterLastThread does for the program's threads what the C library does for all: it exits when they have ended.
func exitAfterLastThread() {
	for othersRun() {
		time.Sleep(pollPeriod)
	}
	// No thread is left to take signals such as SIGTERM, so this one does, while callbacks may still be to come.
	runtime.LockOSThread()
	C.adopt_main_mask(front)
	for !isLastThread() {
		for start := time.Now(); time.Since(start) < pollPeriod; {
			host{}.Pause()
		}
	}
	C.call_exit(front)
}

func mayRun() bool { return library.MayCallBack() || othersRun() }

// othersRun reports whether the program has a thread other than the calling one.
func othersRun() bool {
	threads, err := os.ReadDir(tasks)
	return err != nil || slices.ContainsFunc(threads, runsProgram)
}

func runsProgram(thread os.DirEntry) bool {
	id, _ := strconv.ParseUint(thread.Name(), 10, 64)
	// A runtime's helper, such as the one that serves printf for HIP, ends only in an exit handler.
	if id == (host{}).Thread() || (host{}).OwnsThread(id) || bool(C.is_helper(front, C.long(id))) {
		return false
	}
	status, _ := os.ReadFile(tasks + thread.Name() + "/status")
	return !bytes.Contains(status, []byte("\nState:\tZ")) // The main thread stays as a zombie.
}
