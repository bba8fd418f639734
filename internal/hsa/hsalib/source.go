package hsalib

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

const modulePath = "github.com/doorbell/doorbell"

// version returns that of the module in the running command, and whether it came with a checksum and so cannot change.
func version() (name string, fixed bool) {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "", false
	}
	for _, m := range append(info.Deps, &info.Main) {
		if m.Path == modulePath && m.Replace == nil && m.Version != "(devel)" {
			return m.Version, m.Sum != ""
		}
	}
	return "", false
}

// fileOf returns the source file of a function. It is an absolute path unless the command was built with -trimpath.
func fileOf(function any) string {
	pc := reflect.ValueOf(function).Pointer()
	file, _ := runtime.FuncForPC(pc).FileLine(pc)
	return file
}

// moduleAbove returns the copy of this module that holds path, or "".
func moduleAbove(path string) string {
	for ; filepath.IsAbs(path) && path != filepath.Dir(path); path = filepath.Dir(path) {
		if text, err := os.ReadFile(filepath.Join(path, "go.mod")); err == nil {
			if strings.Contains(string(text), "module "+modulePath) && exists(path, "cmd", "libhsa") {
				return path
			}
		}
	}
	return ""
}

// findSource returns the directory of the module: the one that the command was built from, else its version in the
// module cache, else the checkout that it is run in.
func findSource(ctx context.Context) (string, error) {
	if dir := moduleAbove(fileOf(findSource)); dir != "" {
		return dir, nil
	}
	name, fixed := version()
	if wd, _ := os.Getwd(); !fixed && moduleAbove(wd) != "" {
		return moduleAbove(wd), nil
	}
	problem := errors.New("the source that this command was built from is gone")
	if name != "" && !strings.HasSuffix(name, "+dirty") {
		var module struct{ Dir string }
		out, err := goCommand(ctx, "/", "mod", "download", "-json", modulePath+"@"+name)
		if err == nil && json.Unmarshal(out, &module) == nil {
			return module.Dir, nil
		}
		problem = errors.Join(problem, err)
	}
	return "", fmt.Errorf("%w\nPut %s beside the command, or install the command again", problem, Name)
}

// sourceKey names what the library would be built from.
func sourceKey(ctx context.Context) (string, error) {
	sum := sha256.New()
	fmt.Fprintln(sum, runtime.GOARCH, runtime.Version())
	if name, fixed := version(); fixed {
		fmt.Fprintln(sum, name)
		return fmt.Sprintf("%.12x", sum.Sum(nil)), nil
	}
	dir, err := findSource(ctx)
	if err != nil {
		return "", err
	}
	err = hashSource(sum, os.DirFS(dir))
	return fmt.Sprintf("%.12x", sum.Sum(nil)), err
}

func hashSource(sum hash.Hash, source fs.FS) (err error) {
	for _, part := range []string{"go.mod", "cmd/libhsa", "internal"} {
		err = errors.Join(err, fs.WalkDir(source, part, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case entry.IsDir() && entry.Name() == "testdata":
				return fs.SkipDir
			case !entry.Type().IsRegular() || strings.HasSuffix(path, "_test.go"):
				return nil
			}
			content, err := fs.ReadFile(source, path)
			fmt.Fprintln(sum, path, len(content))
			sum.Write(content)
			return err
		}))
	}
	return err
}

// builtFromModuleCache returns the module cache that held the command's dependencies, or "" if that is gone.
func builtFromModuleCache() string {
	dir, _, ok := strings.Cut(fileOf(demangle.Filter), "/github.com/ianlancetaylor/demangle@")
	if !ok || !filepath.IsAbs(dir) || !exists(dir, "cache", "download") {
		return ""
	}
	return dir
}
