// Package manifest records what a bundle was built from, and finds out whether that has changed since.
//
// A manifest is JSON in the bundle's entry for the host, which loaders pass over. It holds no path of the machine, and
// not where the bundle lies: the same source gives the same bytes anywhere.
package manifest

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/doorbell/doorbell/internal/image"
)

// A Manifest has the [Sum] of each input of a bundle.
type Manifest struct {
	Source  File   `json:"source"`
	Headers []File `json:"headers,omitempty"`
	Flags   string `json:"flags"`
	BuiltIn string `json:"builtIn"` // Doorbell's own headers, and the flags that it gives clang
	Code    string `json:"code"`    // of the bundle's other entries, so that damage shows
}

// A File is the source, or a file that it includes. It has at least one of its two names, which have forward slashes.
type File struct {
	Path    string `json:"path,omitempty"`    // from the source's directory
	Include string `json:"include,omitempty"` // from the first directory given with -I that has it
	SHA256  string `json:"sha256"`
}

// Sum hashes text as the compiler reads it, so a checkout with CRLF line ends or byte-order marks has the same sums.
func Sum(text []byte) string {
	sum := sha256.Sum256(bytes.ReplaceAll(bytes.TrimPrefix(text, []byte("\ufeff")), []byte("\r\n"), []byte("\n")))
	return hex.EncodeToString(sum[:])
}

// CodeSum hashes a bundle's entries.
func CodeSum(entries []image.Entry) string {
	sum := sha256.New()
	for _, e := range entries {
		sum.Write(e.Data)
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// New describes a source and its headers, given the text of each by its absolute path.
func New(source string, includeDirs []string, texts map[string][]byte) *Manifest {
	m := &Manifest{Source: File{Path: filepath.Base(source), SHA256: Sum(texts[source])}}
	for path, text := range texts {
		if path != source {
			f := nameHeader(path, filepath.Dir(source), includeDirs)
			f.SHA256 = Sum(text)
			m.Headers = append(m.Headers, f)
		}
	}
	slices.SortFunc(m.Headers, func(a, b File) int {
		return cmp.Or(strings.Compare(a.Path, b.Path), strings.Compare(a.Include, b.Include))
	})
	return m
}

// nameHeader gives a header of a -I directory a path only if that is a fact of the project and not of the machine.
func nameHeader(path, sourceDir string, includeDirs []string) (f File) {
	f.Path = relative(sourceDir, path)
	for _, dir := range includeDirs {
		name := relative(dir, path)
		// A header may reach out of its directory, as in "../common.h".
		nearer := stepsUp(name) == 0 || stepsUp(name) < stepsUp(f.Path)
		if nearer && FindInclude(includeDirs, name) == path && (f.Include == "" || stepsUp(name) < stepsUp(f.Include)) {
			f.Include = name
		}
	}
	if module := nearest(sourceDir, "go.mod"); f.Include != "" && stepsUp(relative(cmp.Or(module, sourceDir), path)) > 0 {
		f.Path = ""
	}
	return f
}

func relative(dir, path string) string {
	dir, _ = filepath.Abs(dir)
	name, err := filepath.Rel(dir, path)
	if err != nil { // it is on another of Windows's drives
		name = filepath.Join("..", filepath.Base(path))
	}
	return filepath.ToSlash(name)
}

func stepsUp(name string) int { return strings.Count(name, "../") }

// FindInclude returns the absolute path of a header in the first directory that has it, or "".
func FindInclude(dirs []string, name string) string {
	for _, dir := range dirs {
		path, _ := filepath.Abs(filepath.Join(dir, name))
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			return path
		}
	}
	return ""
}

// nearest returns the first directory from dir upwards that has an entry of that name, or "".
func nearest(dir, name string) string {
	for last := ""; dir != last; last, dir = dir, filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return dir
		}
	}
	return ""
}

// Encode returns the manifest as a bundle holds it.
func (m *Manifest) Encode() []byte {
	text, _ := json.MarshalIndent(m, "", " ") //nolint:errchkjson // it has only strings
	return append(text, '\n')
}

// Read returns a bundle's manifest, or nil if it has none, as with those of the first release and of other tools.
func Read(bundle []byte) *Manifest {
	var m Manifest
	if json.Unmarshal(image.HostEntry(bundle), &m) != nil || m.Source.Path == "" {
		return nil
	}
	return &m
}

// Check reports the first file that is missing, or is not as it was when the bundle was built.
func (m *Manifest) Check(source string, includeDirs []string) error {
	if err := m.Source.check(source); err != nil {
		return err
	}
	if filepath.Base(source) != m.Source.Path {
		return fmt.Errorf("it was built from %q", m.Source.Path)
	}
	for _, f := range m.Headers {
		path := filepath.Join(filepath.Dir(source), f.Path)
		if f.Include != "" {
			if path = FindInclude(includeDirs, f.Include); path == "" {
				return fmt.Errorf("no directory given with -I has %q", f.Include)
			}
		}
		if err := f.check(path); err != nil {
			return err
		}
	}
	return nil
}

var errChanged = errors.New("has changed")

func (f File) check(path string) error {
	text, err := os.ReadFile(path)
	if err == nil && Sum(text) != f.SHA256 {
		return fmt.Errorf("%s %w", path, errChanged)
	}
	return err
}
