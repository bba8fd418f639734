//go:build !linux

package mem

import "errors"

//revive:disable:exported // All of these need Linux, and are documented there.

func ReserveAddresses(_, _ uint64) (uint64, error) { return 0, errors.ErrUnsupported }
func ReleaseAddresses(_, _ uint64)                 {}
func Vacate(_, _ uint64) error                     { return errors.ErrUnsupported }
func SetWritable(_, _ uint64, _ bool) error        { return errors.ErrUnsupported }
func MapShared(uint64) (uint64, error)             { return 0, errors.ErrUnsupported }
func Alias(_, _, _ uint64) error                   { return errors.ErrUnsupported }
func Renew(_, _, _ uint64) error                   { return errors.ErrUnsupported }
