package check

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/doorbell/doorbell/internal/check/report"
)

// The environment variables behind Settings. Flags and options are other ways to give them.
const (
	CheckVariable    = "DOORBELL_CHECK"
	SuppressVariable = "DOORBELL_SUPPRESS"
	ReportVariable   = "DOORBELL_REPORT"
	LongWaitVariable = "DOORBELL_LONG_WAIT"
	ChaosVariable    = "DOORBELL_CHAOS"
	TraceVariable    = "DOORBELL_TRACE"

	// TallyVariable is how the command learns of reports, from whatever process. It is not for users.
	TallyVariable = "DOORBELL_TALLY"
)

// Settings is what a user wants to be shown of a run. The zero value is nothing.
type Settings struct {
	Kinds    report.Kinds
	Suppress report.Suppressions
	Report   string        // the file for reports as JSON lines
	LongWait time.Duration // after how long a wait is described, or 0 for never
	Chaos    *uint64       // the seed
	Trace    string        // the file for the timeline
	Tally    string        // see report.Log
}

// SettingError is a value that makes no sense.
type SettingError struct {
	Variable string
	Err      error
}

func (e *SettingError) Error() string { return e.Variable + ": " + e.Err.Error() }

func (e *SettingError) Unwrap() error { return e.Err }

// Options are the settings that a Go program gives in code. What is left at zero comes from the environment.
type Options struct {
	Kinds        string   // a list such as "queue-race,leak" or "-leak"
	DefaultKinds string   // the list if neither Kinds nor the environment gives one
	Suppress     []string // these add to the environment's
	Chaos        *uint64
	Trace        *string
}

// ReadSettings parses the variables. An empty one counts as absent. Errors are of type *SettingError.
func ReadSettings(getenv func(string) string, foreign bool) (Settings, error) {
	return Options{}.Settings(getenv, foreign)
}

// Settings is ReadSettings with options. A variable that an option overrides is not parsed.
func (o Options) Settings(getenv func(string) string, foreign bool) (s Settings, err error) {
	if s.Kinds, err = report.ParseKinds(cmp.Or(o.Kinds, o.DefaultKinds), foreign); err == nil {
		s.Suppress, err = report.ParseSuppressions(report.JoinLists(o.Suppress...))
	}
	overridden := map[string]bool{CheckVariable: o.Kinds != "", ChaosVariable: o.Chaos != nil}
	read := func(variable string, parse func(string) error) {
		if text := getenv(variable); text != "" && err == nil && !overridden[variable] {
			if cause := parse(text); cause != nil {
				err = &SettingError{variable, cause}
			}
		}
	}
	read(CheckVariable, func(text string) (err error) {
		s.Kinds, err = report.ParseKinds(text, foreign)
		return err
	})
	read(SuppressVariable, func(text string) error {
		more, err := report.ParseSuppressions(text)
		s.Suppress = append(more, s.Suppress...)
		return err
	})
	read(LongWaitVariable, func(text string) (err error) {
		if s.LongWait, err = time.ParseDuration(text); err != nil || s.LongWait < 0 {
			return fmt.Errorf("%q is not a time such as 30s or 500ms", text)
		}
		return nil
	})
	read(ChaosVariable, func(text string) error {
		seed, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			return fmt.Errorf("%q is not a seed, which is a whole number from 0 to 2^64-1", text)
		}
		s.Chaos = &seed
		return nil
	})
	s.Chaos, s.Trace = cmp.Or(o.Chaos, s.Chaos), OwnPath(*cmp.Or(o.Trace, new(getenv(TraceVariable))))
	s.Report, s.Tally = OwnPath(getenv(ReportVariable)), getenv(TallyVariable)
	return s, err
}

// OwnPath replaces %p with the process id, and %% with a percent sign.
func OwnPath(pattern string) string {
	return strings.NewReplacer("%%", "%", "%p", strconv.Itoa(os.Getpid())).Replace(pattern)
}

// NewLog returns a log that prints to out.
func (s Settings) NewLog(out io.Writer) (*report.Log, error) {
	log := &report.Log{Kinds: s.Kinds, Suppress: s.Suppress, Out: out, Tally: s.Tally}
	if s.Report == "" {
		return log, nil
	}
	file, err := report.OpenJSON(s.Report)
	if err != nil {
		return nil, &SettingError{ReportVariable, err}
	}
	log.JSON, err = filepath.Abs(s.Report) // the program may change its directory
	return log, errors.Join(err, file.Close())
}
