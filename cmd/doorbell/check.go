package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/doorbell/doorbell/internal/check"
	"github.com/doorbell/doorbell/internal/check/report"
)

// statusReported is the exit status when the program succeeded but a check reported something, as with ThreadSanitizer.
const statusReported = 66

// checkFlags are the flags for the checks. Each sets an environment variable of check.Settings, so that it reaches
// child processes too.
type checkFlags struct {
	Check    kindsFlag `help:"Look for races and other faults; --check=KIND,... chooses, --check=-KIND leaves out."`
	Suppress []string  `help:"Hide reports by kind, kernel or line, or those in @FILE." placeholder:"WHAT" sep:"none"`
	Report   string    `help:"Also append reports to a file, as JSON lines." placeholder:"FILE"`
	LongWait string    `help:"Say what everything waits for when a wait lasts this long, such as 30s." placeholder:"TIME"`
	Chaos    string    `help:"Delay and reorder whatever nothing orders." placeholder:"SEED"`
	Trace    string    `help:"Write a timeline for Perfetto; %p in a path is the process id." placeholder:"FILE"`
}

// kindsFlag takes a value only after an equals sign, so that a program's name can follow it.
type kindsFlag string

func (*kindsFlag) IsBool() bool { return true }

//nolint:unparam // It is kong.MapperValue's.
func (k *kindsFlag) Decode(ctx *kong.DecodeContext) error {
	*k = "1"
	if ctx.Scan.Peek().Type == kong.FlagValueToken {
		*k = cmp.Or(kindsFlag(ctx.Scan.Pop().String()), *k)
	}
	return nil
}

// apply puts the flags into this process's environment, with absolute paths, and returns the resulting settings. The
// operands are the arguments that follow the flags.
func (f *checkFlags) apply(operands []string, rocmClient bool) (check.Settings, error) {
	if len(operands) > 1 && operands[1] == "--" && f.Check == "1" {
		if _, err := report.ParseKinds(operands[0], rocmClient); err == nil {
			return check.Settings{}, fmt.Errorf("kinds follow an equals sign, as in --check=%s", operands[0])
		}
	}
	if chosen, _ := report.ParseKinds(os.Getenv(check.CheckVariable), rocmClient); f.Check == "1" && len(chosen) > 0 {
		f.Check = kindsFlag(os.Getenv(check.CheckVariable)) // the bare flag leaves the choice to the variable
	}
	flags := map[string]struct{ name, value string }{
		check.CheckVariable:    {"--check", string(f.Check)},
		check.SuppressVariable: {"--suppress", report.JoinLists(f.Suppress...)},
		check.ReportVariable:   {"--report", f.Report},
		check.LongWaitVariable: {"--long-wait", f.LongWait},
		check.ChaosVariable:    {"--chaos", f.Chaos},
		check.TraceVariable:    {"--trace", f.Trace},
	}
	wrap := func(variable string, err error) error {
		if flags[variable].value != "" {
			variable = flags[variable].name
		}
		return fmt.Errorf("%s: %w", variable, err)
	}
	for variable, flag := range flags {
		value, err := cmp.Or(flag.value, os.Getenv(variable)), error(nil)
		switch {
		case value == "":
			continue
		case variable == check.SuppressVariable:
			value, err = absSuppressions(report.JoinLists(os.Getenv(variable), flag.value))
		case variable == check.ReportVariable, variable == check.TraceVariable:
			value, err = absOutput(value)
		}
		if err := cmp.Or(err, os.Setenv(variable, value)); err != nil {
			return check.Settings{}, wrap(variable, err)
		}
	}
	settings, err := check.ReadSettings(os.Getenv, rocmClient)
	if bad, ok := errors.AsType[*check.SettingError](err); ok {
		err = wrap(bad.Variable, bad.Err)
	}
	return settings, err
}

func absSuppressions(list string) (string, error) {
	items := report.SplitList(list)
	for i, item := range items {
		if path, ok := strings.CutPrefix(item, "@"); ok {
			path, err := filepath.Abs(path)
			if err != nil {
				return "", err
			}
			items[i] = "@" + path
		}
	}
	return report.JoinLists(items...), nil
}

// absOutput makes the pattern of an output file absolute. It also checks that the file can be written, which the
// program might find out only much later.
func absOutput(pattern string) (string, error) {
	if !filepath.IsAbs(pattern) {
		dir, err := os.Getwd()
		if err != nil {
			return "", err
		}
		pattern = strings.ReplaceAll(dir, "%", "%%") + string(filepath.Separator) + pattern
	}
	path := check.OwnPath(pattern)
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return pattern, nil // opening a pipe would be noticed
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		if file, err = os.CreateTemp(filepath.Dir(path), ".doorbell"); err == nil {
			defer os.Remove(file.Name())
		}
	}
	if detail, ok := errors.AsType[*fs.PathError](err); ok {
		return "", fmt.Errorf("cannot write %s: %w", path, detail.Err)
	}
	return pattern, file.Close()
}

// tally is a temporary file that any process which inherits this one's environment appends to when it reports
// something.
type tally struct {
	path, outer string
	reported    bool
}

func startTally() (*tally, error) {
	file, err := os.CreateTemp("", "doorbell-tally-")
	if err != nil {
		return nil, fmt.Errorf("checks need a temporary file: %w", err)
	}
	path, err := filepath.Abs(file.Name())
	t := &tally{path: path, outer: os.Getenv(check.TallyVariable)}
	return t, errors.Join(err, file.Close(), os.Setenv(check.TallyVariable, path))
}

// stop reads and removes the file. It passes a report on to the tally of an enclosing doorbell command.
func (t *tally) stop() {
	if info, err := os.Stat(t.path); err == nil && info.Size() > 0 {
		t.reported = true
		report.AddToTally(t.outer)
	}
	_ = os.Remove(t.path)
}

// status returns the command's exit status, given the program's.
func (t *tally) status(status int) exitStatus {
	if t.stop(); status == 0 && t.reported {
		return statusReported
	}
	return exitStatus(status)
}
