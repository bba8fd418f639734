package hostcall

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// The services that are served. The others call a host function by its address, or report for AddressSanitizer.
const (
	printService  = 2
	memoryService = 3
)

// A Host is what requests act on.
type Host interface {
	Print(text []byte, isError bool)

	// Allocate and Free are those of service.Blocks.
	Allocate(size uint64) uint64
	Free(addr uint64) bool
}

// A Server answers the requests of one queue. It is not safe for concurrent use.
type Server struct {
	host   Host
	output output
	ready  []uint64

	messages map[uint64][]byte // those that have begun and not ended
	lastID   uint64
	held     int // the memory that they take
}

// NewServer returns a server with no message begun.
func NewServer(host Host) *Server {
	return &Server{host: host, output: output{print: host.Print}, messages: map[uint64][]byte{}}
}

// Serve answers the requests that are waiting in a buffer. A wave goes on only once its text has been printed. After an
// error the waves are left waiting, and their dispatch must be aborted.
func (s *Server) Serve(b *Buffer) (err error) {
	if s.ready, err = b.takeReady(s.ready[:0]); err != nil {
		return err
	}
	for _, packet := range slices.Backward(s.ready) {
		if err = b.handle(packet, s.serve); err != nil {
			break
		}
	}
	if s.output.flush(); err != nil {
		return err
	}
	for _, packet := range s.ready {
		b.answer(packet)
	}
	return nil
}

func (s *Server) serve(service uint32, request *slot) error {
	switch service {
	case printService:
		return s.extendMessage(request)
	case memoryService:
		addr, size := request[0], request[1]
		if addr == 0 {
			request[0] = s.host.Allocate(size)
		} else if !s.host.Free(addr) {
			return fmt.Errorf("a kernel freed %#x, which malloc did not return, or which was freed before", addr)
		}
		return nil
	}
	return fmt.Errorf("a kernel asked for hostcall service %d, and only printf and malloc are served", service)
}

// A message comes in parts, each a descriptor and up to 7 words. The host gives it an ID in answer to the first.
const (
	beginFlag   = 1 << 0
	endFlag     = 1 << 1
	lengthShift = 5
	idShift     = 8

	maxHeld         = 256 << 20
	messageOverhead = 64
)

var errTooMuchText = errors.New("the unfinished calls of printf exceed the limit of 256 MiB")

// extendMessage takes one part of a call of printf, and prints the call if that is the last.
func (s *Server) extendMessage(part *slot) error {
	descriptor := part[0]
	id := descriptor >> idShift
	message, begun := s.messages[id]
	switch {
	case descriptor&beginFlag != 0:
		s.lastID++
		id, message, s.held = s.lastID, nil, s.held+messageOverhead
		part[0] = descriptor&(1<<idShift-1)&^beginFlag | id<<idShift
	case !begun:
		return errDamaged
	}
	words := part[1:][:descriptor>>lengthShift&7]
	if s.held += 8 * len(words); s.held > maxHeld {
		return errTooMuchText
	}
	for _, word := range words {
		message = binary.LittleEndian.AppendUint64(message, word)
	}
	if descriptor&endFlag == 0 {
		s.messages[id] = message
		return nil
	}
	delete(s.messages, id)
	s.held -= messageOverhead + len(message)

	args := arguments(message)
	isError, format := args.word()&errorFlag != 0, args.string()
	part[0] = uint64(s.output.add(format, args, isError))
	return nil
}
