package supervise

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

const scriptVariable = "SUPERVISED_SCRIPT"

func TestMain(m *testing.M) {
	if script := os.Getenv(scriptVariable); script != "" {
		syscall.Exit(must.Get(Run("/bin/sh", []string{"sh", "-c", script}, os.Environ(), func() {})))
	}
	m.Run()
}

// job is a supervised script that has printed its first line.
type job struct {
	*exec.Cmd
	input  io.WriteCloser
	output *bufio.Reader
}

func start(t *testing.T, script string, terminal *os.File) (j job) {
	t.Helper()
	j.Cmd = testenv.Self(t)
	j.Env = append(os.Environ(), scriptVariable+"="+script)
	j.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if terminal != nil {
		j.ExtraFiles, j.SysProcAttr = []*os.File{terminal}, &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: 3}
	}
	j.input, j.output = must.Get(j.StdinPipe()), bufio.NewReader(must.Get(j.StdoutPipe()))
	must.OK(t, j.Start())
	watchdog := time.AfterFunc(30*time.Second, func() { _ = j.Process.Kill() })
	t.Cleanup(func() { watchdog.Stop() })
	j.expect(t, "ready")
	return j
}

func (j job) expect(t *testing.T, want string) {
	t.Helper()
	if line, err := j.output.ReadString('\n'); strings.TrimSpace(line) != want {
		t.Fatalf("got %q and %v, want %q", line, err, want)
	}
}

func (j job) ends(t *testing.T, want string) {
	t.Helper()
	if _ = j.Wait(); j.ProcessState.String() != want {
		t.Errorf("got %v, want %s", j.ProcessState, want)
	}
}

func TestTheEndIsTheProgramsOwn(t *testing.T) {
	for script, want := range map[string]string{
		"exit 7":                      "exit status 7",
		"kill -TERM $$":               "signal: terminated",
		"kill -KILL $$":               "signal: killed",
		"ulimit -c 0; kill -SEGV $$":  "signal: segmentation fault",
		"ulimit -c 0; kill -ABRT $$ ": "signal: aborted",
	} {
		t.Run(script, func(t *testing.T) { start(t, "echo ready; "+script, nil).ends(t, want) })
	}
}

const idle = "echo ready; while :; do sleep 0.01; done"

func TestSignalsArePassedOn(t *testing.T) {
	j := start(t, `trap "echo one" USR1; trap "exit 3" TERM; `+idle, nil)
	must.OK(t, j.Process.Signal(unix.SIGUSR1))
	j.expect(t, "one")
	must.OK(t, j.Process.Signal(unix.SIGTERM))
	j.ends(t, "exit status 3")
}

func TestTheProgramIsKilledToo(t *testing.T) {
	j := start(t, idle, nil)
	must.OK(t, j.Process.Kill())
	must.Get(io.ReadAll(j.output)) // it ends when the script does
	j.ends(t, "signal: killed")
}

func TestOutputEndsWhenTheProgramClosesIt(t *testing.T) {
	j := start(t, "echo ready; exec >&-; read line", nil)
	j.expect(t, "")
	fmt.Fprintln(j.input)
	j.ends(t, "exit status 0")
}

func TestStopAndContinue(t *testing.T) {
	j := start(t, "echo ready; read line", nil)
	must.OK(t, j.Process.Signal(unix.SIGTSTP))
	var state unix.WaitStatus
	if _, err := unix.Wait4(j.Process.Pid, &state, unix.WUNTRACED, nil); err != nil || !state.Stopped() {
		t.Fatalf("got state %#x and %v", state, err)
	}
	must.OK(t, j.Process.Signal(unix.SIGCONT))
	fmt.Fprintln(j.input)
	j.ends(t, "exit status 0")
}

// The script leaves the terminal's reach, so whatever it gets has been passed on.
func TestATerminalsSignalIsNotRepeated(t *testing.T) {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	if _, missing := exec.LookPath("setsid"); err != nil || missing != nil || runtime.GOARCH != "amd64" {
		t.Skip("it needs amd64, a terminal and setsid")
	}
	defer master.Close()
	must.OK(t, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number := must.Get(unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN))
	terminal := must.Get(os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0))
	defer terminal.Close()

	j := start(t, `exec setsid sh -c 'trap "exit 2" INT; trap "echo alive" USR1; trap "exit 3" TERM; `+idle+`'`, terminal)
	fmt.Fprint(master, "\x03")
	must.Get(io.ReadFull(master, make([]byte, len("^C")))) // the echo follows the signal
	must.OK(t, j.Process.Signal(unix.SIGUSR1))
	j.expect(t, "alive")
	must.OK(t, j.Process.Signal(unix.SIGTERM))
	j.ends(t, "exit status 3")
}
