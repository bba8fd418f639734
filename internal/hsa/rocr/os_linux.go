package rocr

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/doorbell/doorbell/internal/driver/dylib"
	"github.com/doorbell/doorbell/internal/driver/rocr"
)

// kernelDrivers are the files through which ROCr reaches a card, on Linux and under WSL.
var kernelDrivers = []string{"/dev/kfd", "/dev/dxg"}

// kernelDriver returns the one that this machine has, or "".
func kernelDriver() string {
	for _, path := range kernelDrivers {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

// libraryPaths lists where ROCr may be, in order of preference.
func libraryPaths() []string {
	versioned, _ := filepath.Glob("/opt/rocm-*")
	slices.Reverse(versioned)
	paths := []string{rocr.Library}
	for _, root := range append([]string{cmp.Or(os.Getenv("ROCM_PATH"), "/opt/rocm")}, versioned...) {
		path := filepath.Join(root, "lib", rocr.Library)
		if _, err := os.Stat(path); err == nil {
			paths = append(paths, path)
		}
	}
	return paths
}

// openLibrary finds the library. Without a kernel driver it loads nothing, and takes only a library that
// is in the process already, as that of `doorbell exec` is.
func openLibrary() (dylib.Library, error) {
	if library, err := dylib.Loaded(rocr.Library); err == nil {
		return library, nil
	}
	if kernelDriver() == "" {
		return nil, fmt.Errorf("%w: there is no %s", ErrAbsent, kernelDrivers[0])
	}
	var failures []error
	for _, path := range libraryPaths() {
		library, err := dylib.Open(path)
		if err == nil {
			return library, nil
		}
		failures = append(failures, err)
	}
	if len(failures) > 1 {
		return nil, fmt.Errorf("ROCr is installed but does not load: %w", errors.Join(failures[1:]...))
	}
	// Every machine with AMD graphics has the kernel driver, so only ROCr shows that its owner means to compute.
	return nil, fmt.Errorf("%w: ROCr is not installed: %w", ErrAbsent, failures[0])
}

// explainInit says why hsa_init failed, since ROCr gives one status for every cause.
func explainInit(err error) error {
	switch driver := kernelDriver(); {
	case driver != kernelDrivers[0]: // WSL has its file whoever made the card
		return fmt.Errorf("%w: there is no %s (%w)", ErrAbsent, kernelDrivers[0], err)
	case unix.Access(driver, unix.R_OK|unix.W_OK) != nil:
		return fmt.Errorf("this user may not open %s, and must join the group that owns it: %w", driver, err)
	}
	return fmt.Errorf("ROCr does not start: %w", err)
}
