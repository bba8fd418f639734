//go:build !linux

package rocr

import "fmt"

func openLibrary() error { return fmt.Errorf("%w: AMD GPUs are supported on Linux only", ErrAbsent) }

func explainInit(err error) error { return err }
