package doorbell

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/test/must"
)

// layers gives the row of each folder in the first table of docs/internals/architecture.md.
type layers map[string]int

func readLayers(t *testing.T) layers {
	t.Helper()
	page := must.ReadFile(t, "docs/internals/architecture.md")
	rows, quoted := layers{}, regexp.MustCompile("`([^`]+)`")
	table := regexp.MustCompile(`(?m)(^\|.*\n)+`).Find(page)
	for row, line := range strings.Split(strings.TrimSpace(string(table)), "\n") {
		for _, match := range quoted.FindAllStringSubmatch(strings.Split(line, "|")[1], -1) {
			if _, err := os.Stat(match[1]); err != nil {
				t.Errorf("the table of layers lists a folder that is gone: %v", err)
			}
			rows[match[1]] = row
		}
	}
	return rows
}

// owner returns the listed folder that a folder belongs to, or "".
func (l layers) owner(dir string) string {
	for {
		if _, ok := l[dir]; ok {
			return dir
		}
		if dir = path.Dir(dir); dir == "." {
			return ""
		}
	}
}

// Reading the files, rather than asking the build, covers every platform and tag at once.
func TestImportsRunDownTheLayers(t *testing.T) {
	const module = "github.com/doorbell/doorbell"
	rows := readLayers(t)
	err := fs.WalkDir(os.DirFS("."), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if base := entry.Name(); entry.IsDir() && (base == "testdata" || name == "build" || base != "." && base[0] == '.') {
			return fs.SkipDir
		}
		if path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		from := rows.owner(path.Dir(name))
		if from == "" {
			t.Errorf("%s is in no layer of docs/internals/architecture.md", name)
			return nil
		}
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			dir, ours := strings.CutPrefix(imported, module)
			if to := rows.owner(path.Join(".", dir)); ours && to != from && rows[to] <= rows[from] {
				t.Errorf("%s imports %s, which is not below it in docs/internals/architecture.md", name, imported)
			}
		}
		return nil
	})
	must.OK(t, err)
}
