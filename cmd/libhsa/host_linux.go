package main

/*
#cgo LDFLAGS: -ldl

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "bridge.h"

static uint64_t call(const struct front *front, uint64_t function, uint64_t a, uint64_t b, uint64_t c, uint64_t d) {
  return front->call(function, a, b, c, d);
}

static uint64_t each(uint64_t function, const uint64_t *args, uint64_t count) {
  uint32_t status = 0;
  for (; count > 0 && status == 0; count--, args += 4) {
    status = ((uint32_t(*)(uint64_t, uint64_t, uint64_t, uint64_t))function)(args[0], args[1], args[2], args[3]);
  }
  return status;
}

static uint32_t call_each(const struct front *front, uint64_t function, const void *args, uint64_t count) {
  return front->call((uint64_t)each, function, (uint64_t)args, count, 0);
}

static void call_abort(const struct front *front) { front->call((uint64_t)abort, 0, 0, 0, 0); }

static void pause_briefly(const struct front *front) { front->call((uint64_t)usleep, 1000, 0, 0, 0); }

static void hold_stores(const struct front *front, _Bool held) { front->hold_stores(held); }

static uint64_t hip_sleeps(const struct front *front) { return front->hip_sleeps(); }

static uintptr_t own_function(const char *library, const char *name) {
  void *front = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  return front ? (uintptr_t)dlsym(front, name) : 0;
}

// The thread that holds the stream may be waiting for the kernel that failed.
static void flush(void) {
  if (ftrylockfile(stdout) == 0) {
    fflush(stdout);
    funlockfile(stdout);
  }
}

extern void doorbellExit(void);
extern int __cxa_atexit(void (*)(void *), void *, void *);

static pid_t watched; // a forked child has no Go runtime

static void watch_exit(void) { watched = getpid(); }

static void last_of_all(void *unused) { doorbellExit(); }

// Other libraries free their memory in destructors that may come after this one. A handler that is added now runs when
// all of those have.
__attribute__((destructor)) static void prepare_exit(void) {
  if (watched == getpid()) __cxa_atexit(last_of_all, NULL, NULL);
}
*/
import "C"

import (
	"syscall"
	"unsafe"

	"github.com/doorbell/doorbell/internal/hsa/hsalib"
)

// host implements capi.Host.
type host struct{}

func (host) Call(function uint64, args [4]uint64) uint64 {
	return uint64(C.call(front, C.uint64_t(function),
		C.uint64_t(args[0]), C.uint64_t(args[1]), C.uint64_t(args[2]), C.uint64_t(args[3])))
}

func (host) CallEach(function uint64, calls [][4]uint64) uint32 {
	args := unsafe.Pointer(unsafe.SliceData(calls))
	return uint32(C.call_each(front, C.uint64_t(function), args, C.uint64_t(len(calls))))
}

func (host) Function(name string) uint64 {
	return uint64(C.own_function(borrow(hsalib.Name), borrow(name)))
}

func (host) CString(s string) uint64 { return uint64(uintptr(unsafe.Pointer(C.CString(s)))) }

func (host) Getenv(name string) string { return C.GoString(C.getenv(borrow(name))) }

func (host) Thread() uint64 { return uint64(syscall.Gettid()) }

func (host) Flush() { C.flush() }

func (host) Abort() { C.call_abort(front) }

func (host) Pause() { C.pause_briefly(front) }

func (host) HoldStores(held bool) { C.hold_stores(front, C._Bool(held)) }

func (host) HIPSleeps() uint64 { return uint64(C.hip_sleeps(front)) }

func (host) WatchExit() { C.watch_exit() }

// borrow returns a C string that lasts for one call.
func borrow(s string) *C.char { return (*C.char)(unsafe.Pointer(&append([]byte(s), 0)[0])) }
