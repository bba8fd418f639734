//go:build !linux

package diskcache

import (
	"errors"
	"io/fs"
)

func isOwn(fs.FileInfo) bool { return false }

func mayWrite(int) bool { return false }

func buildID() ([]byte, error) { return nil, errors.ErrUnsupported }
