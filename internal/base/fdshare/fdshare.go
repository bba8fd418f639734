// Package fdshare passes file descriptors to other processes of the same user. A [Server] gives out a [Ticket] for each
// descriptor, and a process that has the ticket gets the descriptor with [Fetch].
//
// The server listens on a socket in Linux's abstract namespace, which leaves nothing behind, and needs neither a
// writable directory nor the right to trace another process.
package fdshare

import (
	"crypto/rand"
	"os"
	"sync"
)

// Ticket is the random name of a server, followed by the secret for one descriptor.
type Ticket [32]byte

const nameSize = 12

// Server offers descriptors. The zero value listens from its first offer, and its methods are safe for concurrent use.
type Server struct {
	mu       sync.Mutex // held while a descriptor is sent, so that it is not closed meanwhile
	name     [nameSize]byte
	listener *os.File
	offers   map[Ticket]int
	clients  map[*os.File]bool
	closed   bool
	serving  sync.WaitGroup
}

// Offer makes a descriptor available. It stays the caller's, who must withdraw the ticket before closing it.
func (s *Server) Offer(fd int) (t Ticket, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return t, os.ErrClosed
	}
	if s.listener == nil {
		_, _ = rand.Read(s.name[:]) // It never fails.
		if err := s.listen(); err != nil {
			return t, err
		}
		s.offers, s.clients = map[Ticket]int{}, map[*os.File]bool{}
	}
	_, _ = rand.Read(t[copy(t[:], s.name[:]):])
	s.offers[t] = fd
	return t, nil
}

// Withdraw makes a ticket invalid.
func (s *Server) Withdraw(t Ticket) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.offers, t)
}

// Close withdraws all tickets, and returns once the server has stopped.
func (s *Server) Close() {
	s.mu.Lock()
	s.closed = true
	clear(s.offers)
	if s.listener != nil {
		s.listener.Close()
	}
	for c := range s.clients {
		c.Close()
	}
	s.mu.Unlock()
	s.serving.Wait()
}
