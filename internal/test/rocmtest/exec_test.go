//go:build linux && amd64

package rocmtest

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/doorbell/doorbell/internal/hsa/hsalib"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

const defaultTarget = "gfx1030"

var (
	target    = flag.String("target", defaultTarget, "the GPU to compile for and to run on")
	execFlags = flag.String("exec-flags", "", "more flags for doorbell exec, separated by spaces")
	patience  = flag.Duration("patience", 2*time.Minute, "how long a program may run before it counts as hung")
)

// reportPrefix starts each of Doorbell's reports on standard error.
const reportPrefix = "doorbell: "

// binDir holds the command and the library under test.
var binDir string

func TestMain(m *testing.M) {
	binDir = must.Get(os.MkdirTemp("", "rocmtest"))
	defer os.RemoveAll(binDir)
	_ = syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{}) // Many programs abort on purpose.
	m.Run()
}

var buildDoorbell = sync.OnceValue(func() error {
	// go test reruns a test when a folder that it read has changed. It cannot see what the builds below read.
	for _, dir := range []string{"../../../cmd", "../.."} {
		if err := filepath.WalkDir(dir, func(_ string, _ fs.DirEntry, err error) error { return err }); err != nil {
			return err
		}
	}
	if log, err := exec.Command("go", "build", "-o", binDir, "../../../cmd/doorbell").CombinedOutput(); err != nil {
		return fmt.Errorf("build the command: %w\n%s", err, log)
	}
	return hsalib.Build(context.Background(), binDir)
})

// A job is one run of a program under doorbell exec.
type job struct {
	program string
	args    []string
	env     []string
	target  string // "" for that of the flag
	gpus    int    // 0 for the default
}

type outcome struct {
	stdout, stderr string
	state          *os.ProcessState
}

func (o outcome) String() string {
	return fmt.Sprintf("%v\nstandard output:\n%s\nstandard error:\n%s", o.state, o.stdout, o.stderr)
}

// passed reports whether a self-checking program reached its end and succeeded.
func (o outcome) passed() bool { return o.state.Success() && strings.HasSuffix(o.stdout, "PASS\n") }

// run returns how the job ended. A job that does not end fails the test.
func (j job) run(tb testing.TB) outcome {
	tb.Helper()
	testenv.Tool(tb, "gcc")
	must.OK(tb, buildDoorbell())
	args := append([]string{"exec", "--target", cmp.Or(j.target, *target)}, strings.Fields(*execFlags)...)
	if j.gpus != 0 {
		args = append(args, "--gpus", strconv.Itoa(j.gpus))
	}
	args = slices.Concat(args, []string{"--", j.program}, j.args)

	ctx := testenv.Within(tb, *patience)
	cmd := exec.CommandContext(ctx, filepath.Join(binDir, "doorbell"), args...)
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.Env = append(os.Environ(), j.env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	must.OK(tb, cmd.Start())
	_ = cmd.Wait() // The outcome has the status.

	o := outcome{stdout.String(), stderr.String(), cmd.ProcessState}
	if ctx.Err() != nil {
		tb.Fatalf("%s did not end in %v: %v", j.program, *patience, o)
	}
	return o
}

// pass runs a self-checking program, which must reach its end and draw no report.
func (j job) pass(tb testing.TB) {
	tb.Helper()
	o := j.run(tb)
	if !o.passed() || strings.Contains(o.stderr, reportPrefix) {
		tb.Fatalf("%s: %v", j.program, o)
	}
	if t, ok := tb.(*testing.T); ok {
		t.Log("\n" + o.stdout)
	}
}
