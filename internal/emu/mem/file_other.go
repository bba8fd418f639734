//go:build !linux

package mem

import "errors"

//revive:disable:exported // All of these need Linux, and are documented there.

func NewFile(_, _ uint64) (*File, error) { return nil, errors.ErrUnsupported }
func OpenFile(int) (*File, error)        { return nil, errors.ErrUnsupported }
func Duplicate(int) (int, error)         { return 0, errors.ErrUnsupported }
func (*File) Close()                     {}
func (*File) CopyFrom(uint64) error      { return errors.ErrUnsupported }
func (*File) MapAt(_, _ uint64) error    { return errors.ErrUnsupported }
func (*File) Announce() error            { return errors.ErrUnsupported }
func (*File) Withdraw() error            { return errors.ErrUnsupported }
func (*File) Alone() bool                { return false }
