package cpu

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/doorbell/doorbell/internal/emu/cpu/interp"
	"github.com/doorbell/doorbell/internal/emu/cpu/jit/amd64"
	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
)

// engines lists the ways to run IR, fastest first.
var engines = []struct {
	name string
	open func() (wave.Engine, error)
}{
	{"avx512", amd64.AVX512},
	{"avx2", amd64.AVX2},
	{"interp", func() (wave.Engine, error) { return interp.Engine{}, nil }},
}

// Engines returns the names of the engines that this machine can run, fastest first.
func Engines() []string {
	var names []string
	for _, e := range engines {
		if _, err := e.open(); err == nil {
			names = append(names, e.name)
		}
	}
	return names
}

func chooseEngine(name string) (string, wave.Engine, error) {
	for _, e := range engines {
		if name != "" && name != e.name {
			continue
		}
		engine, err := e.open()
		if err == nil {
			return e.name, engine, nil
		}
		if name != "" {
			return "", nil, fmt.Errorf("%w: engine %s: %w", ErrUnsupported, name, err)
		}
	}
	available := strings.Join(Engines(), ", ")
	return "", nil, fmt.Errorf("%w: no engine %q; this machine runs %s", ErrUnsupported, name, available)
}

var announceFallback sync.Once

// explainFallback returns why the default engine is not the fastest that the CPU can run, or "" if it is. A process is
// told once.
func explainFallback() string {
	for _, e := range engines {
		switch _, err := e.open(); {
		case err == nil:
			return ""
		case errors.Is(err, amd64.ErrDenied):
			announceFallback.Do(func() {
				fmt.Fprintf(os.Stderr, "doorbell: engine: %v, so kernels are interpreted, which is much slower\n", err)
			})
			return err.Error()
		}
	}
	return ""
}
