package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/doorbell/doorbell/internal/image"
)

// A test has only the bytes of a bundle. This file finds the file that they came from, and from there the source.

// Stale reports a bundle whose source, or one of whose headers, is at hand and has changed. It looks in some likely
// directories, and then in the project around dir. Whatever it cannot find, it takes to be as it was.
func Stale(bundle []byte, dir string, likely []string) error {
	m := Read(bundle)
	if m == nil {
		return nil
	}
	var near []string
	for _, d := range likely {
		entries, _ := os.ReadDir(d)
		for _, e := range entries {
			near = append(near, filepath.Join(d, e.Name()))
		}
	}
	copies := copiesOf(bundle, near)
	if len(copies) == 0 {
		copies = copiesOf(bundle, projectFiles(dir))
	}
	var stale error
	for _, path := range copies {
		for _, source := range m.findSources(bundle, path) {
			err := m.changed(source)
			if err == nil {
				return nil
			}
			stale = cmp.Or(stale, fmt.Errorf("%s is stale: %w since doorbell gen ran", path, err))
		}
	}
	return stale
}

func (m *Manifest) changed(source string) error {
	for _, f := range append([]File{m.Source}, m.Headers...) {
		if err := f.check(filepath.Join(filepath.Dir(source), f.Path)); f.Path != "" && errors.Is(err, errChanged) {
			return err
		}
	}
	return nil
}

func isBundle(path string) bool { return filepath.Ext(path) == ".bundle" }

func copiesOf(bundle []byte, paths []string) (copies []string) {
	for _, path := range paths {
		if !isBundle(path) {
			continue
		}
		if info, err := os.Stat(path); err == nil && info.Size() == int64(len(bundle)) {
			if data, _ := os.ReadFile(path); bytes.Equal(data, bundle) {
				copies = append(copies, path)
			}
		}
	}
	return copies
}

// findSources returns the file beside the bundle. After gen --out there is none, and a name such as kernels.cu proves
// little. So another file of that name counts if it is unchanged, or speaks of these kernels and has no other bundle.
func (m *Manifest) findSources(bundle []byte, path string) (sources []string) {
	beside := filepath.Join(filepath.Dir(path), m.Source.Path)
	if _, err := os.Stat(beside); err == nil {
		return []string{beside}
	}
	files := projectFiles(filepath.Dir(path))
	for _, file := range files {
		if filepath.Base(file) != m.Source.Path {
			continue
		}
		text, err := os.ReadFile(file)
		if err == nil && (Sum(text) == m.Source.SHA256 || namesKernel(text, bundle) && !hasBundle(file, text, files)) {
			sources = append(sources, file)
		}
	}
	return sources
}

var call = regexp.MustCompile(`(\w+)\s*\(`)

func namesKernel(text, bundle []byte) bool {
	entries, _, _ := image.Entries(bundle)
	if len(entries) == 0 {
		return false
	}
	module, err := entries[0].Parse()
	return err == nil && slices.ContainsFunc(call.FindAllSubmatch(text, -1), func(m [][]byte) bool {
		return module.HasKernelNamed(string(m[1]))
	})
}

func hasBundle(source string, text []byte, files []string) bool {
	own := strings.TrimSuffix(source, filepath.Ext(source)) + ".bundle"
	return slices.ContainsFunc(files, func(path string) bool {
		if path == own || filepath.Base(path) != filepath.Base(own) {
			return path == own
		}
		data, _ := os.ReadFile(path)
		other := Read(data)
		return other != nil && other.Source.SHA256 == Sum(text)
	})
}

var localReplacement = regexp.MustCompile(`(?m)=>\s*"?((?:\.\.?/|/|[A-Z]:)[^"\r\n]*?)"?\s*(?://.*)?$`)

// projectFiles lists the module around dir, the local modules that replace others in it, and its workspace or
// repository.
func projectFiles(dir string) (files []string) {
	module := nearest(dir, "go.mod")
	if module == "" {
		return nil
	}
	roots := []string{module, nearest(module, "go.work"), nearest(module, ".git")}
	text, _ := os.ReadFile(filepath.Join(module, "go.mod"))
	for _, m := range localReplacement.FindAllSubmatch(text, -1) {
		if path := string(m[1]); filepath.IsAbs(path) {
			roots = append(roots, path)
		} else {
			roots = append(roots, filepath.Join(module, path))
		}
	}
	for i, root := range roots {
		if root != "" && !slices.Contains(roots[:i], root) {
			list, _ := listings.LoadOrStore(root, sync.OnceValue(func() []string { return listFiles(root) }))
			files = append(files, list.(func() []string)()...) //nolint:forcetypeassert // as stored above
		}
	}
	return files
}

// listings has a func() []string for each root, so that a process walks it once.
var listings sync.Map

// maxFiles bounds the walk of a huge repository.
const maxFiles = 200_000

// listFiles leaves out other people's code, which the user cannot generate again.
func listFiles(root string) (files []string) {
	_ = filepath.WalkDir(root+string(filepath.Separator), func(path string, e fs.DirEntry, err error) error {
		switch {
		case err != nil || filepath.Clean(path) == root:
		case len(files) == maxFiles:
			return fs.SkipAll
		case !e.IsDir():
			files = append(files, path)
		case strings.HasPrefix(e.Name(), ".") || e.Name() == "node_modules" || IsDependency(e.Name()):
			return fs.SkipDir
		}
		return nil //nolint:nilerr // what cannot be read is not at hand
	})
	return files
}

// IsDependency reports whether a directory is in the module cache or a vendor directory.
func IsDependency(dir string) bool {
	return strings.Contains(dir, "@v") || slices.Contains(strings.Split(filepath.ToSlash(dir), "/"), "vendor")
}
