//go:build !unix

package capi

import "errors"

func fileSize(int32) (uint64, bool) { return 0, false }

func pread(int, []byte, int64) (int, error) { return 0, errors.ErrUnsupported }

func pwrite(int, []byte, int64) (int, error) { return 0, errors.ErrUnsupported }
