package amd64

import "errors"

// ErrDenied means that the process may not run code that it has written, as under some sandboxes.
var ErrDenied = errors.New("executable memory is denied")
