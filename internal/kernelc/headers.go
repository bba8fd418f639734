package kernelc

import (
	"embed"
	"os"
	"path/filepath"
)

//go:embed include
var headers embed.FS

// prelude is included ahead of every source, as nvcc does with cuda_runtime.h.
const prelude = "doorbell.h"

// preludeAliases are headers that kernels include out of habit, for what the prelude gives them.
var preludeAliases = []string{
	"cuda.h", "cuda_runtime.h", "device_launch_parameters.h", "hip/hip_runtime.h", "math.h",
}

func includeDir(work string) string { return filepath.Join(work, "include") }

// writeHeaders fills includeDir(work).
func writeHeaders(work string) error {
	if err := os.CopyFS(work, headers); err != nil {
		return err
	}
	for _, name := range preludeAliases {
		path := filepath.Join(includeDir(work), name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte("#include <"+prelude+">\n"), 0o600); err != nil {
			return err
		}
	}
	return nil
}
