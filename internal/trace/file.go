// Package trace writes a timeline of kernels, copies and waits, for Perfetto or chrome://tracing.
//
// The file is in Chrome's Trace Event format: a JSON array with one event to a line, which any language can read. Work
// is a slice (a duration event) on a track, and a dependency is an arrow (a pair of flow events): see draw.go. The file
// is valid JSON at all times, so it survives a crash: see file.go.
//
// Events have two sources. For a Go program, a [Device] wraps each queue of any back end in a [Queue] that times its
// commands. For a ROCm program, an [Observer] listens to the software HSA runtime.
package trace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// trailer ends the file at all times, and each write begins on top of it. So there is nothing to finish when the
	// program ends, however it does. Perfetto may refuse even white space behind the bracket.
	trailer = "\n]"

	maxBuffered = 64 << 10
	flushDelay  = time.Millisecond
)

// file is one timeline, shared by all that the process traces to its path.
type file struct {
	path   string
	out    *os.File
	origin time.Time
	users  int // guarded by the lock of files

	mu       sync.Mutex
	written  int64  // the offset of the trailer
	buffer   []byte // what comes next
	flusher  *time.Timer
	flushDue bool
	broken   bool // nothing more is added

	lastID    int // of processes and threads
	lastArrow uint64
	devices   int
	names     map[string]string // see quotedName
	host      int               // the process that stands for the host
	hostWaits *track            // of goroutines, which have no threads of their own
}

// files stay open when their last user has left: the next adds to them, and no other process takes them meanwhile.
var files struct {
	sync.Mutex
	all []*file
}

var errTaken = errors.New("another process is writing it")

func openFile(path string) (*file, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("write a trace: %w", err)
	}
	files.Lock()
	defer files.Unlock()
	files.all = slices.DeleteFunc(files.all, (*file).closeIfAbandoned)

	f, err := findOrCreate(path)
	// The first of these is taken too if a Go program has loaded the HSA library, which has its own copy of this code.
	for _, format := range []string{"%s.%d%s", "%s.%d.2%s"} {
		if extension := filepath.Ext(path); errors.Is(err, errTaken) {
			f, err = findOrCreate(fmt.Sprintf(format, strings.TrimSuffix(path, extension), os.Getpid(), extension))
		}
	}
	if err != nil {
		return nil, fmt.Errorf("write a trace to %s: %w", path, withoutPath(err))
	}
	f.users++
	return f, nil
}

func withoutPath(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	return err
}

func findOrCreate(path string) (*file, error) {
	if i := slices.IndexFunc(files.all, func(f *file) bool { return f.isAt(path) }); i >= 0 {
		return files.all[i], nil
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() && path != os.DevNull {
		return nil, errors.New("it is not a regular file")
	}
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	f := &file{path: path, out: out, origin: time.Now(), names: map[string]string{}}
	if err := f.start(); err != nil {
		_ = out.Close() // the first error says more
		return nil, err
	}
	files.all = append(files.all, f)
	return f, nil
}

func (f *file) start() error {
	if f.path != os.DevNull {
		if lockedElsewhere(f.out) {
			return errTaken
		}
		if err := f.out.Truncate(0); err != nil {
			return err
		}
	}
	f.host = f.newProcess(fmt.Sprintf("host: %s, process %d", filepath.Base(programName()), os.Getpid()))
	f.hostWaits = f.newTrack(f.host, "waits")
	f.buffer[0] = '[' // in place of the first comma
	return f.write()
}

func programName() string {
	if path, err := os.Executable(); err == nil {
		return path
	}
	return "program"
}

func (f *file) isAt(path string) bool {
	named, err := os.Stat(path)
	if err != nil {
		return false
	}
	own, err := f.out.Stat()
	return err == nil && os.SameFile(named, own)
}

// closeIfAbandoned lets go of a file without users that someone has removed, replaced or cut since.
func (f *file) closeIfAbandoned() bool {
	if f.users > 0 {
		return false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if info, err := f.out.Stat(); err == nil && f.isAt(f.path) && info.Size() == f.written+int64(len(trailer)) {
		return false
	}
	f.broken = true
	_ = f.out.Close() // all was written, or was reported
	return true
}

func (f *file) release() {
	f.flushNow()
	files.Lock()
	defer files.Unlock()
	f.users--
}

// now is the host's clock, which every time in the file is on.
func (f *file) now() time.Duration { return time.Since(f.origin) }

// unlock releases mu, and sees to it that what was added is written soon.
func (f *file) unlock() {
	defer f.mu.Unlock()
	switch {
	case len(f.buffer) == 0 || f.flushDue:
	case f.flusher == nil:
		f.flushDue, f.flusher = true, time.AfterFunc(flushDelay, f.flushLate)
	default:
		f.flushDue = true
		f.flusher.Reset(flushDelay)
	}
}

// flushAndUnlock is unlock for what must be in the file before the program goes on.
func (f *file) flushAndUnlock() {
	defer f.mu.Unlock()
	f.flush()
}

func (f *file) flushLate() {
	f.mu.Lock()
	defer f.flushAndUnlock()
	f.flushDue = false
}

func (f *file) flushNow() {
	f.mu.Lock()
	f.flushAndUnlock()
}

// flush hands the buffer to the system, where it outlives the process. Like all that follows, it needs mu.
func (f *file) flush() {
	if len(f.buffer) > 0 && !f.broken {
		if err := f.write(); err != nil {
			f.abandon(err)
		}
	}
	f.buffer = f.buffer[:0]
}

func (f *file) write() error {
	size := len(f.buffer)
	f.buffer = append(f.buffer, trailer...)
	_, err := f.out.WriteAt(f.buffer, f.written)
	if f.buffer = f.buffer[:0]; err == nil {
		f.written += int64(size)
	}
	return err
}

// abandon stops tracing after a failed write, and restores the trailer as far as that can be done.
func (f *file) abandon(err error) {
	if f.broken {
		return
	}
	f.broken = true
	_ = f.out.Truncate(f.written + int64(len(trailer)))
	_, _ = f.out.WriteAt([]byte(trailer), f.written)
	fmt.Fprintf(os.Stderr, "doorbell: trace: %s ends here, and the program goes on: %v\n", f.path, withoutPath(err))
}

// newLine starts an event, and returns the buffer for the caller to add to.
func (f *file) newLine() []byte {
	if len(f.buffer) >= maxBuffered {
		f.flush()
	}
	return append(f.buffer, ",\n"...)
}

// patch replaces part of an event.
func (f *file) patch(offset int64, text []byte) {
	switch {
	case offset < f.written:
		if _, err := f.out.WriteAt(text, offset); err != nil {
			f.abandon(err)
		}
	case !f.broken:
		copy(f.buffer[offset-f.written:], text)
	}
}
