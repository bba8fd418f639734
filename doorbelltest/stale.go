package doorbelltest

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/doorbell/doorbell/internal/gen/manifest"
)

// packageDir is where go test starts the tests, which may go elsewhere.
var packageDir, _ = os.Getwd()

// staleBundles collects the bundles that a test loads and whose source has changed since doorbell gen ran.
type staleBundles struct {
	mu       sync.Mutex
	problems []string
}

// check runs within Load, whose callers are likely to lie beside the bundle. The go command sees which files it reads,
// so editing one also keeps go test from using a cached result.
func (s *staleBundles) check(image []byte) {
	dirs := []string{packageDir}
	callers := make([]uintptr, 20)
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		// With -trimpath, no path is absolute.
		dir := filepath.Dir(frame.File)
		if filepath.IsAbs(dir) && !manifest.IsDependency(dir) && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	if err := manifest.Stale(image, packageDir, append(dirs, filepath.Join(packageDir, "testdata"))); err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		if problem := err.Error() + "; run go generate, or gen again"; !slices.Contains(s.problems, problem) {
			s.problems = append(s.problems, problem)
		}
	}
}

func (s *staleBundles) list() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.problems)
}
