package clock

import (
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// Go's own clock moves only at timer interrupts here, up to 16 ms apart.
var (
	kernel32 = windows.NewLazySystemDLL("kernel32.dll")
	counter  = kernel32.NewProc("QueryPerformanceCounter")
	hertz    = query(kernel32.NewProc("QueryPerformanceFrequency"))
	origin   = query(counter)
)

func query(function *windows.LazyProc) (result int64) {
	_, _, _ = function.Call(uintptr(unsafe.Pointer(&result))) // Neither can fail.
	return result
}

func elapsed() time.Duration {
	ticks := query(counter) - origin
	return time.Duration(ticks/hertz*1e9 + ticks%hertz*1e9/hertz)
}
