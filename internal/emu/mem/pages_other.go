//go:build !linux

package mem

// AdviseHugePages does nothing here.
func AdviseHugePages([]byte, bool) {}

// IsMapped cannot tell here.
func IsMapped(_, _ uint64) bool { return true }
