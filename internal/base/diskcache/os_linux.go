package diskcache

import (
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"
)

func isOwn(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid()
}

// mayWrite reports whether a file may be that large. Past `ulimit -f`, a signal would end a C program.
func mayWrite(size int) bool {
	var limit syscall.Rlimit
	return syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit) == nil && uint64(size) <= limit.Cur
}

// buildID returns the go command's hash of the program or the shared library that this code is in.
var buildID = sync.OnceValues(func() ([]byte, error) {
	name, err := ownFile()
	if err != nil {
		return nil, err
	}
	file, err := elf.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	const least = 64 // -ldflags=-buildid= gives none, and some build systems give one word to all their programs.
	if note := file.Section(".note.go.buildid"); note != nil && note.Size >= least {
		return note.Data()
	}
	return nil, fmt.Errorf("%s has no build ID", name)
})

// ownFile returns a name that cannot be opened if the file has been replaced since it was mapped.
func ownFile() (string, error) {
	maps, err := os.ReadFile("/proc/self/maps")
	here, _, _, _ := runtime.Caller(0)
	for line := range strings.Lines(string(maps)) {
		var start, end uintptr
		if _, err := fmt.Sscanf(line, "%x-%x", &start, &end); err == nil && start <= here && here < end {
			_, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "/")
			return "/" + name, nil
		}
	}
	return "", errors.Join(errors.New("the running code is in no file"), err)
}
