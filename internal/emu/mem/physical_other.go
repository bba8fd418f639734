//go:build !(linux || darwin || windows)

package mem

// Physical returns zero: the size of the machine's memory is unknown.
func Physical() uint64 { return 0 }
