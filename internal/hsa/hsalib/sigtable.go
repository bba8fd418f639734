package hsalib

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"os"
	"slices"
)

// The signals of Linux that Go's runtime keeps.
const (
	sigBus    = 7
	sigSegv   = 11
	sigSetXID = 33 // the C library's, which must reach every thread
	signals   = 65
)

var errSignalTable = errors.New("this release of Go keeps its table of signals in a way that Doorbell does not know")

// clearSignalTable makes the Go runtime in a shared object leave signals alone, but for the faults of its own code.
//
// Even as a library, Go takes SIGPIPE, SIGURG and SIGFPE, adds SA_ONSTACK to the program's handlers, and unblocks
// SIGCHLD, SIGPROF and others on every thread that runs Go. Those then miss the program's sigwait, or run its handlers
// on a goroutine's stack. No setting changes that: it follows from the flags in runtime.sigtable, so this clears them.
func clearSignalTable(path string) (err error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	offset, size, err := findVariable(file, "runtime.sigtable")
	if err != nil {
		return err
	}
	table := make([]byte, size)
	if _, err := file.ReadAt(table, offset); err != nil {
		return err
	}

	// An entry is 32 bits of flags and a name.
	const entrySize = 24
	flags := func(signal int) []byte { return table[signal*entrySize:][:4] }
	if size != signals*entrySize || binary.NativeEndian.Uint32(flags(sigSegv)) == 0 ||
		!slices.Equal(flags(sigSegv), flags(sigBus)) {
		return errSignalTable
	}
	for signal := range signals {
		if signal != sigBus && signal != sigSegv && signal != sigSetXID {
			clear(flags(signal))
		}
	}
	_, err = file.WriteAt(table, offset)
	return err
}

// findVariable returns where in an ELF file the first value of a variable lies.
func findVariable(file *os.File, name string) (offset int64, size int, err error) {
	object, err := elf.NewFile(file)
	if err != nil {
		return 0, 0, err
	}
	symbols, err := object.Symbols()
	if err != nil {
		return 0, 0, err
	}
	at := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == name })
	if at < 0 {
		return 0, 0, errSignalTable
	}
	symbol, section := symbols[at], object.Sections[symbols[at].Section]
	return int64(section.Offset + symbol.Value - section.Addr), int(symbol.Size), nil
}
