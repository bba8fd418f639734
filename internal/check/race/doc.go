// Package race is a dynamic data race detector for the software GPU. It also finds reads of uninitialized memory.
//
// Two accesses race if they touch the same byte, at least one writes, they are not both atomic, and neither happens
// before the other. Where the detector cannot see whether two accesses are ordered, it assumes that they are: it would
// rather miss a race than give a false positive. Start at [Detector], which observes a runtime and works at two levels.
//
// # Between dispatches and copies
//
// Each dispatch or copy is an operation. Its happens-before order comes from barrier packets, signals and the host's
// waits, and is kept in vector clocks (clocks.go). While it runs, the bytes that it touches are gathered into a
// footprint (footprint.go). When it finishes, that is intersected with the footprints of the operations that do not
// happen before it (queues.go). An overlap is a race unless a flag in memory may have ordered the two (flags.go).
//
// # Within a dispatch
//
// Each worker has a watcher, which performs the kernel's loads and stores for it (watcher.go, lanes.go). Shadow memory
// (shadow.go) has a cell for each 4-byte word, with the word's last write and two later reads, much as in
// ThreadSanitizer (cell.go). An access is checked against the cell, and then recorded in it. A dispatch has too many
// waves (warps) for vector clocks, so barriers, fences and flags are tracked with a few counters for each wave
// (waves.go).
//
// # Uninitialized memory
//
// Each allocation of device memory has a bit for each byte that has been written (buffer.go), and so has each
// work-group's shared memory. The watcher checks loads against those (uninitialized.go).
package race
