package main

import (
	"bytes"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/doorbell/doorbell/internal/emu/cpu"
	"github.com/doorbell/doorbell/internal/emu/target"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

func runSmall(t *testing.T, r runner) {
	t.Helper()
	t.Cleanup(func() { must.OK(t, r.close()) })
	for _, b := range benchmarks {
		t.Run(b.name, func(t *testing.T) {
			_, err := measure(b.setUp(b.smallSize), []runner{r}, 1)
			must.OK(t, err)
		})
	}
}

func TestSoftwareGPU(t *testing.T) {
	for _, engine := range cpu.Engines() {
		for _, processor := range target.Representatives() {
			t.Run(engine+"-"+processor, func(t *testing.T) {
				runSmall(t, must.Get(openSoft(t.Context(), engine, processor, "")))
			})
		}
	}
}

// The peers are an independent judge of the references in Go.
func TestPeers(t *testing.T) {
	testenv.Tool(t, "ld") // PoCL aborts the process without it
	peers := must.Get(openPeers(regexp.MustCompile("")))
	if len(peers) == 0 {
		testenv.Missing(t, "no OpenCL CPU runtime is installed")
	}
	for _, p := range peers {
		t.Run(p.name(), func(t *testing.T) { runSmall(t, p) })
	}
}

// idle is a runner whose kernels do nothing.
type idle map[int]buffer

func (idle) name() string                       { return "idle" }
func (j idle) prepare(*workload) (job, error)   { return j, nil }
func (j idle) write(arg int, data buffer) error { j[arg] = data; return nil }
func (j idle) read(arg int, data buffer) error  { copy(data, j[arg]); return nil }
func (idle) launch() error                      { return nil }
func (idle) sync() error                        { return nil }
func (idle) close() error                       { return nil }

func TestWrongResultsAreNoticed(t *testing.T) {
	for _, b := range benchmarks {
		_, err := measure(b.setUp(b.smallSize), []runner{idle{}}, 1)
		if !b.overhead && (err == nil || !strings.Contains(err.Error(), "wrong result")) {
			t.Errorf("%s: a kernel that did nothing gave %v", b.name, err)
		}
	}
}

func TestTable(t *testing.T) {
	var out bytes.Buffer
	table := newTable(&out, []runner{idle{}, idle{}})
	table.add(benchmark{name: "a"}, 16<<20, []time.Duration{time.Millisecond, 8 * time.Millisecond})
	table.add(benchmark{name: "launch", overhead: true}, 10, []time.Duration{1000, 100000})
	table.add(benchmark{name: "b"}, 512, []time.Duration{4 * time.Millisecond, 2 * time.Millisecond})
	table.finish()
	want := `| Kernel | idle | idle | Ratio |
| --- | ---: | ---: | ---: |
| a, 16M | 1.00 ms | 8.00 ms | 8.00x |
| b, 512 | 4.00 ms | 2.00 ms | 0.50x |
| **Geometric mean** |  |  | **2.00x** |
| launch | 1.00 µs | 100.00 µs | 100.00x |
`
	_, got, _ := strings.Cut(out.String(), "\n\n")
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("table (-want +got):\n%s", diff)
	}
}
