package kernelc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/doorbell/doorbell/internal/gen/manifest"
	"github.com/doorbell/doorbell/internal/image"
)

// inputs has the text of the source and of the user's headers, by absolute path. Each is read before it is compiled,
// so that an edit made meanwhile leaves the bundle stale rather than wrongly fresh.
type inputs struct {
	mu    sync.Mutex
	texts map[string][]byte
}

func (in *inputs) add(path string) (err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if key := absolute(path); in.texts[key] == nil {
		in.texts[key], err = os.ReadFile(path)
	}
	return err
}

// mentions reports whether something is found in the source, in a header of the user's that it reads, or in a macro.
func (j *job) mentions(found func(text string) bool) bool {
	j.inputs.mu.Lock()
	defer j.inputs.mu.Unlock()
	inFile := func(path string) bool { return found(string(j.inputs.texts[path])) }
	return slices.ContainsFunc(j.opts.Defines, found) || inFile(absolute(j.source)) || slices.ContainsFunc(j.files, inFile)
}

func absolute(path string) string {
	path, _ = filepath.Abs(path)
	return path
}

var (
	// Clang lists files in the syntax of make.
	prerequisite = regexp.MustCompile(`(?:\\[ #]|[^ \r\n])+`)
	makeEscapes  = strings.NewReplacer(`\ `, " ", `\#`, "#", "$$", "$")
)

// preprocess finds the text that the job will compile, and the files that it comes from.
func (j *job) preprocess(ctx context.Context) error {
	j.input = j.sourceArguments()
	list := filepath.Join(j.work, "files"+j.id)
	// The driver ignores -MD when it compiles only for a device.
	text, _, err := j.invoke(ctx, "-E", "-Xclang", "-dependency-file", "-Xclang", list, "-Xclang", "-MT", "-Xclang", "-",
		"-Xclang", "-sys-header-deps")
	if err != nil {
		return err
	}
	j.preprocessed, j.own = string(text), findUserText(string(text))
	rule, err := os.ReadFile(list)
	if err != nil {
		return err
	}
	for _, word := range prerequisite.FindAllString(strings.TrimPrefix(string(rule), "-:"), -1) {
		if path := j.restoreBackslashes(makeEscapes.Replace(word)); path != `\` && !j.isBuiltIn(absolute(path)) {
			if err := j.inputs.add(path); err != nil {
				return err
			}
			j.files = append(j.files, absolute(path))
		}
	}
	return nil
}

// restoreBackslashes is for a path from clang, which takes them for separators on every system.
func (j *job) restoreBackslashes(path string) string {
	for _, given := range append([]string{j.source, filepath.Dir(j.source)}, j.opts.IncludeDirs...) {
		given = filepath.Clean(given)
		if rest, ok := strings.CutPrefix(path, strings.ReplaceAll(given, `\`, "/")); ok && strings.Contains(given, `\`) {
			return given + rest
		}
	}
	return path
}

func (j *job) isBuiltIn(path string) bool {
	const separator = string(filepath.Separator)
	return strings.HasPrefix(path, absolute(j.work)+separator) || strings.HasPrefix(path, j.clangHeaders+separator)
}

// flagsSum hashes the options that decide the output. The directories of -I count through the headers found there.
func (o Options) flagsSum() string {
	return manifest.Sum(fmt.Appendf(nil, "%v %q %q %t", o.sortedTargets(), cmp.Or(o.Optimize, "2"), o.Defines, o.Lines))
}

// builtInSum hashes what this release puts into every bundle.
func builtInSum() string {
	text := fmt.Appendln(nil, commonFlags, amdFlags, ptxVersions, architectures, aliases)
	_ = fs.WalkDir(headers, ".", func(path string, _ fs.DirEntry, _ error) error {
		header, _ := headers.ReadFile(path)
		text = append(fmt.Appendln(text, path), header...)
		return nil
	})
	return manifest.Sum(text)
}

// Check reports why a bundle is not the one that source and opts would give. It needs no compiler, and so does not
// notice another release of clang.
func Check(bundle []byte, source string, opts Options) error {
	m := manifest.Read(bundle)
	if m == nil {
		return errors.New("it does not record its source: it is damaged, or from an earlier release")
	}
	entries, _, _ := image.Entries(bundle)
	switch err := m.Check(source, opts.IncludeDirs); {
	case err != nil:
		return err
	case m.Flags != opts.flagsSum():
		return errors.New("it was built with another --target, -D, -O or -g")
	case m.BuiltIn != builtInSum():
		return errors.New("it was built with the headers of another release of Doorbell")
	case m.Code != manifest.CodeSum(entries):
		return errors.New("its code has been changed")
	}
	return nil
}
