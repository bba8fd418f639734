package testenv

import (
	"os"
	"path/filepath"
	"testing"
)

// CachePath returns a place in the folder that .ci/install fills.
func CachePath(tb testing.TB, name string) string {
	tb.Helper()
	dir, err := os.UserCacheDir()
	if err != nil {
		Missing(tb, err.Error())
	}
	return filepath.Join(dir, "doorbell-test", name)
}

// ROCm7 returns where a file of Debian's ROCm 7.2, such as /usr/include, is unpacked, or ends the test.
func ROCm7(tb testing.TB, name string) string {
	tb.Helper()
	path := CachePath(tb, filepath.Join("rocm-7.2", name))
	if _, err := os.Stat(path); err != nil {
		Missing(tb, path+" is not installed")
	}
	return path
}
