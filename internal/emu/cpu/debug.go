package cpu

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/mem"
)

const debugVariable = "DOORBELL_DEBUG"

// debugOptions are the ways to see what the GPU makes of a kernel. docs/internals/emulator.md describes them.
type debugOptions struct {
	dump    bool
	kernels string // dump those whose symbols contain it
	perfMap bool
	exits   bool
	verify  bool // check the IR after every pass
	out     io.Writer
}

func parseDebug(setting string, out io.Writer) (debugOptions, error) {
	o := debugOptions{out: out}
	for option := range strings.SplitSeq(setting, ",") {
		switch name, value, _ := strings.Cut(strings.TrimSpace(option), "="); name {
		case "":
		case "dump":
			o.dump, o.kernels = true, value
		case "perfmap":
			o.perfMap = true
		case "exits":
			o.exits = true
		case "verify":
			o.verify = true
		default:
			return o, fmt.Errorf("%w: %s has %q; it takes dump[=KERNEL], perfmap, exits and verify",
				ErrUnsupported, debugVariable, option)
		}
	}
	return o, nil
}

// compile is Engine.Compile, watched as the options ask.
func (o *debugOptions) compile(engine wave.Engine, f *ir.Func, name string) (wave.Program, error) {
	var listing io.Writer
	if o.dump && strings.Contains(name, o.kernels) {
		text := bytes.NewBufferString(fmt.Sprintf("doorbell: dump: %s\n%v", name, f))
		defer func() { _, _ = text.WriteTo(o.out) }()
		listing = text
	}
	return engine.Compile(f, listing)
}

func (o *debugOptions) nameForPerf(code []byte, name string) {
	if !o.perfMap || len(code) == 0 {
		return
	}
	// This is where perf looks for the names of generated code.
	file, err := os.OpenFile(fmt.Sprintf("/tmp/perf-%d.map", os.Getpid()), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err == nil {
		defer file.Close()
		_, err = fmt.Fprintf(file, "%x %x %s\n", mem.AddressOf(code), len(code), name)
	}
	if err != nil {
		fmt.Fprintf(o.out, "doorbell: perfmap: %v\n", err)
	}
}

func (o *debugOptions) reportExits(kernel string, exits map[string]int) {
	var counts []string
	for _, cause := range slices.Sorted(maps.Keys(exits)) {
		counts = append(counts, fmt.Sprint(exits[cause], " ", cause))
	}
	if counts != nil {
		fmt.Fprintf(o.out, "doorbell: exits: %s: %s\n", kernel, strings.Join(counts, ", "))
	}
}
