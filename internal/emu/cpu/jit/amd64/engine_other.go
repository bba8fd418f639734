//go:build !(linux && amd64)

package amd64

import (
	"errors"

	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
)

var errPlatform = errors.New("generated code runs on linux/amd64 only")

// AVX512 returns why this machine cannot run AVX-512 code.
func AVX512() (wave.Engine, error) { return nil, errPlatform }

// AVX2 returns why this machine cannot run AVX2 code.
func AVX2() (wave.Engine, error) { return nil, errPlatform }

func install([]byte) ([]byte, error) { return nil, errPlatform }

func unmapCode([]byte) error { return errPlatform }

func enter(*wave.Group, uint64, uint64, uint64) (reason, uint32) { panic(errPlatform) }
