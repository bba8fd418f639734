package cpu

import (
	"regexp"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/test/must"
)

func TestUnknownDebugOptionIsRefused(t *testing.T) {
	t.Setenv(debugVariable, "exits,dupm")
	_, err := New(Config{})
	must.Fail(t, err, ErrUnsupported, `"dupm"`)
}

func TestDumpAndExits(t *testing.T) {
	module := compileMixed(t, 1)
	for _, engine := range Engines() {
		generates := engine != "interp"
		for setting, want := range map[string]struct {
			pattern string
			present bool
		}{
			"dump":       {`(?s)^doorbell: dump: mixed\..*= load shared size=4 `, true},
			"dump=mix":   {`\tvfmadd\d+ps [yz]mm`, generates},
			"dump=other": {`.`, false},
			"exits":      {`^doorbell: exits: mixed: \d+ global load, \d+ global store\n$`, generates},
		} {
			var out strings.Builder
			g := newTestGPU(t, Config{Engine: engine})
			g.debug, _ = parseDebug(setting, &out)
			d, _, _ := g.loadMixed(module)
			g.mustRun(d)
			if regexp.MustCompile(want.pattern).MatchString(out.String()) != want.present {
				t.Errorf("%s, %s: want %+v, got\n%s", engine, setting, want, &out)
			}
		}
	}
}
