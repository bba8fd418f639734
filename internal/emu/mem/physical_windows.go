package mem

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

// Physical returns the size of the machine's memory, or zero if that is unknown.
func Physical() uint64 {
	var kibibytes uint64
	installed := windows.NewLazySystemDLL("kernel32.dll").NewProc("GetPhysicallyInstalledSystemMemory")
	_, _, _ = installed.Call(uintptr(unsafe.Pointer(&kibibytes))) // It fails in some virtual machines.
	return kibibytes << 10
}
