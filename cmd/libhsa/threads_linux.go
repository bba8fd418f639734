package main

/*
#include <stdlib.h>

#include "bridge.h"

static _Bool is_helper(const struct front *front, long thread) { return front->is_helper_thread(thread); }

static void succeed_main_thread(const struct front *front) { front->succeed_main_thread(); }

static void call_exit(const struct front *front) { front->call((uint64_t)exit, 0, 0, 0, 0); }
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

// exitAfterLastThread does for the program's threads what the C library does for all: it exits when they have ended.
func exitAfterLastThread() {
	awaitQuiet(func() { time.Sleep(20 * time.Millisecond) }, programRuns)

	// No thread is left to take signals such as SIGTERM, so this one does, while callbacks may still be to come.
	runtime.LockOSThread()
	C.succeed_main_thread(front)
	awaitQuiet(func() {
		for range 10 {
			host{}.Pause()
		}
	}, func() bool { return library.MayCallBack() || programRuns() })
	C.call_exit(front)
}

// awaitQuiet returns once busy has been false twice in a row. One look could fall between a thread and the next.
func awaitQuiet(pause func(), busy func() bool) {
	for quiet := 0; quiet < 2; pause() {
		if quiet++; busy() {
			quiet = 0
		}
	}
}

func programRuns() bool {
	threads, err := os.ReadDir(tasks)
	return err != nil || slices.ContainsFunc(threads, runsProgram)
}

func runsProgram(thread os.DirEntry) bool {
	id, _ := strconv.ParseUint(thread.Name(), 10, 64)
	// A runtime's helper, such as the one that serves printf for HIP, ends only in an exit handler.
	if (host{}).OwnsThread(id) || bool(C.is_helper(front, C.long(id))) {
		return false
	}
	status, _ := os.ReadFile(tasks + thread.Name() + "/status")
	return !bytes.Contains(status, []byte("\nState:\tZ")) // The main thread stays as a zombie.
}
