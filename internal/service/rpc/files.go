package rpc

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
)

// The low bits of a FILE pointer name a standard stream. Without them it is a handle from the server.
const (
	stdinTag = 1 + iota
	stdoutTag
	stderrTag

	tagMask    = 3
	handleStep = 16
)

const eof = -1

// files are a program's open streams, by handle or tag.
type files struct {
	streams map[uint64]*stream
	last    uint64 // a handle is never reused
}

func newFiles(h Host) files {
	return files{streams: map[uint64]*stream{
		stdinTag: {file: h.Stdin}, stdoutTag: {file: h.Stdout}, stderrTag: {file: h.Stderr},
	}}
}

// find returns nil for a handle that is not open.
func (f *files) find(handle uint64) *stream {
	if handle&tagMask != 0 {
		handle &= tagMask
	}
	return f.streams[handle]
}

var openFlags = map[byte]int{
	'r': os.O_RDONLY,
	'w': os.O_WRONLY | os.O_CREATE | os.O_TRUNC,
	'a': os.O_WRONLY | os.O_CREATE | os.O_APPEND,
}

// open is fopen.
func (f *files) open(path, mode string) (handle int64) {
	flags, ok := openFlags[(mode + " ")[0]]
	if !ok {
		return 0
	}
	if strings.Contains(mode, "+") {
		flags = flags&^os.O_WRONLY | os.O_RDWR
	}
	if strings.Contains(mode, "x") && flags&os.O_CREATE != 0 {
		flags |= os.O_EXCL
	}
	file, err := os.OpenFile(path, flags, 0o666)
	if err != nil {
		return 0
	}
	if flags&(os.O_APPEND|os.O_RDWR) == os.O_APPEND {
		_, _ = file.Seek(0, io.SeekEnd) // for ftell, which fails too if this does
	}
	f.last += handleStep
	f.streams[f.last] = &stream{file: file}
	return int64(f.last)
}

func (f *files) closeAll() {
	for handle, s := range f.streams {
		if handle&tagMask == 0 {
			s.file.Close()
		}
	}
	clear(f.streams)
}

// control serves the calls whose request and result each fit in a slot.
func (f *files) control(op opcode, request *slot) int64 {
	handle := request[0]
	if op == opUnread {
		handle = request[1]
	}
	s := f.find(handle)
	switch {
	case op == opFlush && handle == 0: // all streams, of which none holds output back
		return 0
	case s == nil, op == opClose && handle&tagMask != 0:
		return eof
	case op == opClose:
		delete(f.streams, handle)
		return result(s.file.Close())
	case op == opIsEOF && s.atEOF, op == opIsError && s.failed:
		return 1
	case op == opClearError:
		s.atEOF, s.failed = false, false
	case op == opSeek:
		return s.seek(int64(request[1]), int(int32(request[2])))
	case op == opTell:
		return s.tell()
	case op == opUnread:
		return s.unread(int32(request[0]))
	}
	return 0
}

// A stream is C's FILE. It reads ahead, but writes at once, so that nothing is lost if the program faults.
type stream struct {
	file          *os.File
	ahead         []byte // read from the file or put back, and not yet given to the program
	atEOF, failed bool
}

const readAhead = 32 << 10

// write returns how many bytes it wrote. The stream may be nil.
func (s *stream) write(data []byte) int {
	if s == nil || len(data) == 0 {
		return 0
	}
	if len(s.ahead) > 0 {
		s.seek(0, io.SeekCurrent)
	}
	n, err := s.file.Write(data)
	s.failed = s.failed || err != nil
	return n
}

// read returns up to size bytes, or one line of them, as long as hold grants the memory. The stream may be nil.
func (s *stream) read(size uint64, line bool, hold func(uint64) bool) (data []byte) {
	for s != nil && uint64(len(data)) < size && s.fill() {
		part := s.ahead[:min(uint64(len(s.ahead)), size-uint64(len(data)))]
		if end := bytes.IndexByte(part, '\n'); line && end >= 0 {
			part, size = part[:end+1], 0
		}
		if !hold(uint64(len(part))) {
			break
		}
		data, s.ahead = append(data, part...), s.ahead[len(part):]
	}
	return data
}

// fill reports whether there is more to read.
func (s *stream) fill() bool {
	if len(s.ahead) == 0 && !s.atEOF {
		buffer := make([]byte, readAhead)
		n, err := s.file.Read(buffer)
		s.ahead, s.atEOF = buffer[:n], errors.Is(err, io.EOF)
		s.failed = s.failed || err != nil && !s.atEOF
	}
	return len(s.ahead) > 0
}

func (s *stream) unread(c int32) int64 {
	if c == eof || len(s.ahead) > 2*readAhead {
		return eof
	}
	s.ahead, s.atEOF = slices.Insert(s.ahead, 0, byte(c)), false
	return int64(byte(c))
}

func (s *stream) seek(offset int64, whence int) int64 {
	if whence == io.SeekCurrent {
		offset -= int64(len(s.ahead))
	}
	if whence < io.SeekStart || whence > io.SeekEnd {
		return -1
	}
	_, err := s.file.Seek(offset, whence)
	if err == nil {
		s.ahead, s.atEOF = nil, false
	}
	return result(err)
}

func (s *stream) tell() int64 {
	at, err := s.file.Seek(0, io.SeekCurrent)
	if err != nil {
		return -1
	}
	return at - int64(len(s.ahead))
}
