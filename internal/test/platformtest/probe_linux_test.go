package platformtest

import (
	"debug/elf"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

const (
	generated = `soft on avx\d+ ""\n`
	tripled   = `\[3 6 9\]\n`
	noDrivers = `ErrNoDevice, .*built with the nodrivers tag.*\n`
	denied    = `executable memory is denied \(mprotect: permission denied\)`
	fellBack  = `soft on interp "` + denied + `"\n`
	notice    = `doorbell: engine: ` + denied + `, so kernels are interpreted.*\n`
)

// probe is the path of testdata/probe, built with no drivers.
type probe string

func (p probe) run(t *testing.T, steps string) (stdout, stderr string) {
	t.Helper()
	var errors strings.Builder
	cmd := exec.CommandContext(t.Context(), string(p), "../../../examples/saxpy/saxpy.bundle")
	cmd.Args, cmd.Env, cmd.Stderr = append(cmd.Args, strings.Fields(steps)...), []string{}, &errors
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", steps, err, &errors)
	}
	return string(out), errors.String()
}

func (p probe) expect(t *testing.T, steps, stdout, stderr string) {
	t.Helper()
	out, errors := p.run(t, steps)
	if !matches(stdout, out) || !matches(stderr, errors) {
		t.Errorf("%s: got\n%s%s\nwant\n%s\n%s", steps, out, errors, stdout, stderr)
	}
}

func matches(pattern, text string) bool {
	return regexp.MustCompile(`^` + pattern + `$`).MatchString(text)
}

func TestProbe(t *testing.T) {
	testenv.Native(t)
	path := filepath.Join(t.TempDir(), "probe")
	t.Setenv("CGO_ENABLED", "0")
	testenv.Run(t, "", "go", "build", "-tags=nodrivers", "-buildvcs=false", "-ldflags=-s", "-o", path, "./testdata/probe")
	p := probe(path)

	t.Run("static", func(t *testing.T) {
		file := must.Get(elf.Open(path))
		defer file.Close()
		for _, segment := range file.Progs {
			if segment.Type == elf.PT_INTERP || segment.Type == elf.PT_DYNAMIC {
				t.Errorf("the binary has a %v segment", segment.Type)
			}
		}
		p.expect(t, "list open= run", `soft:gfx1030\nsoft on \w+ ""\n`+tripled, "")
		p.expect(t, "open=cuda open=amdgpu:1 open=gpu", noDrivers+noDrivers+noDrivers, "")
	})

	t.Run("denied executable memory", func(t *testing.T) {
		if out, _ := p.run(t, "open=soft deny"); !matches(generated, out) {
			t.Skipf("it takes a CPU with AVX2, and PR_SET_MDWE from Linux 6.3:\n%s", out)
		}
		p.expect(t, "deny open=soft run open=soft run", fellBack+tripled+fellBack+tripled, notice)
		p.expect(t, "open=soft run deny open=soft run", generated+tripled+fellBack+tripled, notice)
		p.expect(t, "deny open=soft,interp run", `soft on interp ""\n`+tripled, "")
		p.expect(t, "deny open=soft,avx2", `.*engine avx2: `+denied+`.*\n`, "")
		p.expect(t, "open=soft deny run", generated+`.*kernel .*saxpy.*: `+denied+`.*\n`, "")
	})
}
