package manifest

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/image"
	"github.com/doorbell/doorbell/internal/test/must"
)

func TestStale(t *testing.T) {
	const source, header = "#include \"h.h\"\nint x;\n", "int y;\n"
	windows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	for name, c := range map[string]struct {
		dir, source, header string // an empty text is no file
		want                string
	}{
		"unchanged":              {"app/lib", source, header, ""},
		"checked out by Windows": {"app/lib", windows(source), windows(header), ""},
		"edited":                 {"app/lib", source + "\n", header, "k.cu has changed"},
		"header edited":          {"app/lib", source, "int z;\n", "h.h has changed"},
		"no source":              {"app/lib", "", "int z;\n", ""},
		"no header":              {"app/lib", source, "", ""},
		"a replaced module":      {"local/lib", "edited", header, "k.cu has changed"},
		"vendored":               {"app/vendor/lib", "edited", header, ""},
		"in a module cache":      {"app/cache/lib@v1.0.0", "edited", header, ""},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			path := filepath.Join(root, c.dir, "k.cu")
			included := filepath.Join(filepath.Dir(path), "h.h")
			m := New(path, nil, map[string][]byte{path: []byte(source), included: []byte(header)})
			bundle := image.WriteBundleWithHost(m.Encode(), nil)
			for file, text := range map[string]string{
				path: c.source, included: c.header, filepath.Join(root, c.dir, "k.bundle"): string(bundle),
				filepath.Join(root, "app/go.mod"): "module app\r\nreplace local => ../local\r\n",
			} {
				if text == "" {
					continue
				}
				must.OK(t, errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(text), 0o600)))
			}
			// No directory is likely, as with -trimpath.
			err := Stale(bundle, filepath.Join(root, "app"), nil)
			if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func TestNoPathOfTheMachineIsRecorded(t *testing.T) {
	root := t.TempDir()
	in := func(name string) string { return filepath.Join(root, name) }
	for _, name := range []string{"app/go.mod", "app/include/own.h", "toolkit/include/far.h", "toolkit/common.h"} {
		must.OK(t, errors.Join(os.MkdirAll(filepath.Dir(in(name)), 0o700), os.WriteFile(in(name), nil, 0o600)))
	}
	m := New(in("app/lib/k.cu"), []string{in("app/include"), in("toolkit/include")}, map[string][]byte{
		in("app/include/own.h"): nil, in("toolkit/include/far.h"): nil, in("toolkit/common.h"): nil,
	})
	empty := Sum(nil)
	want := []File{{"", "../common.h", empty}, {"", "far.h", empty}, {"../include/own.h", "own.h", empty}}
	if !slices.Equal(m.Headers, want) {
		t.Errorf("got %v, want %v", m.Headers, want)
	}
}
