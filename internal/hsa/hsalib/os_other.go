//go:build !linux

package hsalib

import (
	"context"
	"errors"
)

func isPrivate(string) bool { return false }

func isWritable(string) bool { return false }

func lock(context.Context, string) (func(), error) { return nil, errors.ErrUnsupported }
