package opt

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/regfile"
	"github.com/doorbell/doorbell/internal/test/must"
)

// TestFiles runs each file of IR in testdata by its comments:
//
//	# run PASS...     the passes, or "all" for Optimize; accesses are watched if "watch" is among them
//	# keep OP...      the compound operations that the engine lowers itself
//	# want N REGEXP   how many lines of the result match
//
// These tests pin what speed depends on. That the passes keep the meaning is tested against the interpreter, in
// package cpu.
func TestFiles(t *testing.T) {
	tested := map[string]bool{"loop-effort": true} // It changes nothing.
	for _, path := range must.Get(filepath.Glob("testdata/*.ir")) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			text := must.ReadFile(t, path)
			f, err := ir.Parse(string(text))
			must.OK(t, err)
			names := strings.Fields(strings.Join(directives(text, "run"), " "))
			runPasses(t, f, names, strings.Fields(strings.Join(directives(text, "keep"), " ")))
			for _, name := range names {
				tested[name] = true
			}
			checkWants(t, f.String(), directives(text, "want"))
		})
	}
	for _, p := range passes {
		if !tested[p.name] && !t.Failed() {
			t.Errorf("no file runs the pass %s by name", p.name)
		}
	}
}

func directives(text []byte, name string) (found []string) {
	for line := range strings.Lines(string(text)) {
		if rest, ok := strings.CutPrefix(strings.TrimSpace(line), "# "+name+" "); ok {
			found = append(found, rest)
		}
	}
	return found
}

func runPasses(t *testing.T, f *ir.Func, names, keep []string) {
	t.Helper()
	options := Options{Verify: true, Keeps: func(v *ir.Value) bool { return slices.Contains(keep, v.Op.String()) }}
	if slices.Contains(names, "watch") {
		options.WatchGlobal, options.WatchShared = ir.Logged, ir.Watched
	}
	o := &optimizer{Builder: ir.Edit(f), Options: options, f: f}
	for _, name := range names {
		switch i := slices.IndexFunc(passes[:], func(p pass) bool { return p.name == name }); {
		case name == "all":
			Optimize(f, options)
		case i < 0:
			t.Fatalf("there is no pass %s", name)
		default:
			o.run(&passes[i])
		}
	}
}

func checkWants(t *testing.T, result string, wants []string) {
	t.Helper()
	if len(wants) == 0 {
		t.Error("the file wants nothing")
	}
	for _, want := range wants {
		count, pattern, _ := strings.Cut(want, " ")
		if got := len(regexp.MustCompile("(?m)"+pattern).FindAllString(result, -1)); strconv.Itoa(got) != count {
			t.Errorf("%d matches of %s, want %s, in\n%s", got, pattern, count, result)
		}
	}
}

func find(f *ir.Func, op ir.Op) (found []*ir.Value) {
	for _, block := range f.Blocks {
		for _, v := range block.Values {
			if v.Op == op {
				found = append(found, v)
			}
		}
	}
	return found
}

// Following each select back on its own would take 2^60 steps.
func TestPacksOfASortingNetworkAreJoinedOnce(t *testing.T) {
	b := regfile.NewBuilder(32, false)
	for step := range 60 {
		swap := b.Op(ir.Lanes, b.Get(ir.Scalar(step)))
		for half := range 2 {
			x, y := b.Get(ir.Vector(half)), b.Get(ir.Vector(2+half))
			b.Set(ir.Vector(half), b.Op(ir.Select, swap, y, x))
			b.Set(ir.Vector(2+half), b.Op(ir.Select, swap, x, y))
		}
	}
	b.Load(ir.Global, 4, b.Op(ir.Pack, b.Get(ir.Vector(0)), b.Get(ir.Vector(1))), b.Bool(true))
	b.End()
	f := b.Finish()
	if Optimize(f, Options{Verify: true}); len(find(f, ir.Pack)) != 2 {
		t.Error(f)
	}
}
