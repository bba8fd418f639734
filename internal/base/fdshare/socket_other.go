//go:build !linux

package fdshare

import "errors"

func (*Server) listen() error { return errors.ErrUnsupported }

// Fetch needs Linux.
func Fetch(Ticket) (int, error) { return 0, errors.ErrUnsupported }
