package fdshare

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// patience is how long one side waits for the other, which may have been stopped.
	patience = 10 * time.Second

	// retryPeriod is the pause after a failure that may pass, such as a full backlog or a lack of descriptors.
	retryPeriod = 10 * time.Millisecond

	socketFlags = unix.SOCK_CLOEXEC | unix.SOCK_NONBLOCK
)

var (
	errGone    = errors.New("the handle is not valid, or the process that made it has ended")
	errRefused = errors.New("the handle is not valid, or what it stood for has been freed")
	errUser    = errors.New("the handle is another user's")
)

func addressOf(name []byte) *unix.SockaddrUnix {
	return &unix.SockaddrUnix{Name: "@doorbell-" + hex.EncodeToString(name)}
}

// checkPeer is needed on both sides, since anyone can connect to an abstract socket, or take a name that is free.
func checkPeer(socket int) error {
	peer, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	switch {
	case err != nil:
		return err
	case int(peer.Uid) != os.Geteuid():
		return errUser
	case peer.Pid > 0 && errors.Is(unix.Kill(int(peer.Pid), 0), unix.ESRCH): // A child that it forked has the socket.
		return errGone
	}
	return nil
}

// whenReadable calls f until it no longer needs to wait, or the socket is closed or its deadline passes.
func whenReadable(socket *os.File, f func(fd int) error) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	waitErr := raw.Read(func(fd uintptr) bool {
		err = f(int(fd))
		return !errors.Is(err, unix.EAGAIN)
	})
	return cmp.Or(waitErr, err)
}

// listen needs mu.
func (s *Server) listen() error {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_SEQPACKET|socketFlags, 0)
	if err != nil {
		return fmt.Errorf("make a socket: %w", err)
	}
	if err := cmp.Or(unix.Bind(fd, addressOf(s.name[:])), unix.Listen(fd, unix.SOMAXCONN)); err != nil {
		unix.Close(fd)
		return fmt.Errorf("listen on a socket: %w", err)
	}
	s.listener = os.NewFile(uintptr(fd), "listener")
	s.serving.Go(func() {
		for s.accept() {
		}
	})
	return nil
}

// accept takes one connection, and reports whether the server goes on.
func (s *Server) accept() bool {
	var fd int
	err := whenReadable(s.listener, func(listener int) (err error) {
		fd, _, err = unix.Accept4(listener, socketFlags)
		return err
	})
	if err != nil {
		errno, _ := errors.AsType[unix.Errno](err)
		passing := errno.Temporary() || errno == unix.ECONNABORTED || errno == unix.ENOMEM
		if passing {
			time.Sleep(retryPeriod)
		}
		return passing
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || checkPeer(fd) != nil {
		unix.Close(fd)
		return true
	}
	client := os.NewFile(uintptr(fd), "client")
	s.clients[client] = true
	s.serving.Go(func() { s.serve(client) })
	return true
}

// serve reads a ticket, and answers with one byte, and the descriptor if the ticket is valid.
func (s *Server) serve(client *os.File) {
	var t Ticket
	_ = client.SetDeadline(time.Now().Add(patience))
	n, _ := client.Read(t[:])
	raw, err := client.SyscallConn()

	s.mu.Lock()
	defer s.mu.Unlock()
	defer client.Close()
	delete(s.clients, client)
	var rights []byte
	if fd, ok := s.offers[t]; ok && n == len(t) {
		rights = unix.UnixRights(fd)
	}
	if err == nil {
		_ = raw.Control(func(socket uintptr) { _ = unix.Sendmsg(int(socket), []byte{0}, rights, nil, unix.MSG_NOSIGNAL) })
	}
}

// Fetch returns a new descriptor for a ticket, which may be any bytes.
func Fetch(t Ticket) (int, error) {
	deadline := time.Now().Add(patience)
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_SEQPACKET|socketFlags, 0)
	if err != nil {
		return 0, fmt.Errorf("make a socket: %w", err)
	}
	if err := request(fd, t, deadline); err != nil {
		unix.Close(fd)
		return 0, err
	}
	socket := os.NewFile(uintptr(fd), "server")
	defer socket.Close()
	_ = socket.SetDeadline(deadline)
	var fds []int
	err = whenReadable(socket, func(fd int) (err error) {
		fds, err = receive(fd)
		return err
	})
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return 0, fmt.Errorf("the process that made the handle has not answered in %v", patience)
	case err != nil:
		return 0, errGone
	case len(fds) == 0:
		return 0, errRefused
	}
	for _, surplus := range fds[1:] {
		unix.Close(surplus)
	}
	return fds[0], nil
}

func request(socket int, t Ticket, deadline time.Time) error {
	connect := func() error { return unix.Connect(socket, addressOf(t[:nameSize])) }
	err := connect()
	for ; errors.Is(err, unix.EAGAIN) && time.Now().Before(deadline); err = connect() {
		time.Sleep(retryPeriod)
	}
	if err != nil {
		return errGone
	}
	if err := checkPeer(socket); err != nil {
		return err
	}
	if unix.Sendmsg(socket, t[:], nil, nil, unix.MSG_NOSIGNAL) != nil {
		return errGone
	}
	return nil
}

func receive(socket int) (fds []int, err error) {
	control := make([]byte, unix.CmsgSpace(4))
	_, n, _, _, err := unix.Recvmsg(socket, make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return nil, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:n])
	if err != nil || len(messages) == 0 {
		return nil, err
	}
	return unix.ParseUnixRights(&messages[0])
}
