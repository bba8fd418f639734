package rpc

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

type opcode uint32

const (
	opNothing opcode = 'c'<<24 + iota
	opExit
	opWriteStdout
	opWriteStderr
	opWriteStream
	opWriteLine
	opRead
	opReadLine
	opOpen
	opClose
	opMalloc
	opFree
	opHostCall
	opAbort
	opIsEOF
	opIsError
	opClearError
	opSeek
	opTell
	opFlush
	opUnread
	opPrintStdout
	opPrintStderr
	opPrintStream
	opPrintStdoutPacked
	opPrintStderrPacked
	opPrintStreamPacked
	opRemove
	opRename
	opSystem
)

// These serve libc's tests of the protocol.
const (
	opTestIncrement opcode = 'c'<<24 + 1<<15 + iota
	opTestInterface
	opTestStream
)

// abortStatus is what a shell gives for a process that SIGABRT has ended.
const abortStatus = 128 + 6

// serve takes the server's turns of one call.
func (p *port) serve() {
	switch p.opcode {
	case opNothing:
		p.receive()
	case opExit, opAbort:
		p.exit()
	case opMalloc, opFree:
		p.memory()
	case opWriteStdout, opWriteStderr, opWriteStream, opWriteLine:
		p.write()
	case opPrintStdout, opPrintStderr, opPrintStream, opPrintStdoutPacked, opPrintStderrPacked, opPrintStreamPacked:
		p.printf()
	case opRead, opReadLine:
		p.read()
	case opClose, opIsEOF, opIsError, opClearError, opSeek, opTell, opFlush, opUnread:
		p.receive()
		p.answer(func(_ int, s *slot) int64 { return p.server.files.control(p.opcode, s) })
	case opOpen:
		paths := p.receiveStrings()
		p.receive()
		p.answer(func(lane int, s *slot) int64 { return p.server.files.open(paths[lane], cString(s.bytes())) })
	case opRemove:
		paths := p.receiveStrings()
		p.answer(func(lane int, _ *slot) int64 { return result(os.Remove(paths[lane])) })
	case opRename:
		from, to := p.receiveStrings(), p.receiveStrings()
		p.answer(func(lane int, _ *slot) int64 { return result(os.Rename(from[lane], to[lane])) })
	case opSystem:
		commands := p.receiveStrings()
		p.answer(func(lane int, _ *slot) int64 { return p.server.host.system(commands[lane]) })
	case opTestIncrement:
		p.receive()
		p.answer(func(_ int, s *slot) int64 { return int64(s[0] + 1) })
	case opTestInterface:
		p.testInterface()
	case opTestStream:
		p.sendBytes(p.receiveBytes())
	case opHostCall:
		p.fail(errors.New("the program has called a function of the host's by its address, which is not supported"))
	default:
		p.fail(fmt.Errorf("the program has made RPC call %#x, which LLVM 22's libc does not have", uint32(p.opcode)))
	}
}

// result is C's for a function that returns only whether it failed.
func result(err error) int64 {
	if err != nil {
		return -1
	}
	return 0
}

func (p *port) exit() {
	p.receive()
	p.send()
	p.receive()
	status := abortStatus
	for _, s := range p.active() {
		if p.opcode == opExit {
			status = int(int32(s[0]))
		}
		break
	}
	p.fail(&ExitError{status})
}

func (p *port) memory() {
	blocks := &p.server.blocks
	if p.receive(); p.opcode == opMalloc {
		p.answer(func(_ int, s *slot) int64 { return int64(blocks.Allocate(s[0], p.server.host.Alloc)) })
		return
	}
	for _, s := range p.active() {
		if s[0] != 0 && !blocks.Free(s[0]) {
			p.fail(fmt.Errorf("the program has freed %#x, which malloc did not return, or which was freed before", s[0]))
		}
	}
}

// destinations returns where each lane's output goes. For a handle that is not open, that is nil.
func (p *port) destinations() []*stream {
	files := &p.server.files
	streams := make([]*stream, len(p.slots))
	named := p.opcode == opWriteStream || p.opcode == opPrintStream || p.opcode == opPrintStreamPacked
	if named {
		p.receive()
	}
	for lane, s := range p.active() {
		switch {
		case named:
			streams[lane] = files.find(s[0])
		case p.opcode == opWriteStderr || p.opcode == opPrintStderr || p.opcode == opPrintStderrPacked:
			streams[lane] = files.find(stderrTag)
		default:
			streams[lane] = files.find(stdoutTag)
		}
	}
	return streams
}

func (p *port) write() {
	streams, data := p.destinations(), p.receiveBytes()
	p.answer(func(lane int, _ *slot) int64 {
		if p.opcode == opWriteLine {
			data[lane] = append(data[lane], '\n')
		}
		return int64(streams[lane].write(data[lane]))
	})
}

// read serves fread and fgets. The latter's result has its NUL, and is empty if there was nothing to read.
func (p *port) read() {
	p.receive()
	data := make([][]byte, len(p.slots))
	for lane, s := range p.active() {
		from, size := p.server.files.find(s[1]), s[0]
		if p.opcode == opRead {
			data[lane] = from.read(size, false, p.hold)
		} else if size := int32(size); size > 0 {
			if line := from.read(uint64(size-1), true, p.hold); len(line) > 0 || size == 1 {
				data[lane] = append(line, 0)
			}
		}
	}
	if p.sendBytes(data); p.opcode == opRead {
		p.answer(func(lane int, _ *slot) int64 { return int64(len(data[lane])) })
	}
}

// system runs a command, and returns its status as wait would.
func (h *Host) system(command string) int64 {
	shell := exec.Command("sh", "-c", command)
	shell.Stdin, shell.Stdout, shell.Stderr = h.Stdin, h.Stdout, h.Stderr
	if _ = shell.Run(); shell.ProcessState == nil {
		return -1
	}
	if status, ok := shell.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return int64(status.Signal())
	}
	return int64(shell.ProcessState.ExitCode()) << 8
}

// testInterface passes a counter to and fro, through every order of two turns. The server adds one when it sends.
func (p *port) testInterface() {
	turns := "rsrsrrsss"
	p.receive()
	for _, s := range p.active() {
		if s[0] != 0 {
			turns = "rsrsrrssr"
		}
	}
	for _, turn := range turns {
		if turn == 'r' {
			p.receive()
		} else {
			p.answer(func(_ int, s *slot) int64 { return int64(s[0] + 1) })
		}
	}
}
