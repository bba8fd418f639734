package doorbell

import (
	"cmp"
	"errors"
	"os"
	"strconv"
	"strings"

	"github.com/doorbell/doorbell/internal/check"
	"github.com/doorbell/doorbell/internal/check/report"
)

// WithCheck makes the software GPU look for races, reads of unwritten memory and other faults that hardware hides, and
// report them on standard error. It overrides $DOORBELL_CHECK. On hardware it finds only leaks, which are the buffers,
// queues and signals that are still open at [Device.Close].
//
// With no kinds it looks for all. Otherwise name those to look for, as in WithCheck("queue-race", "leak"), or those to
// leave out, as in WithCheck("-leak"). WithCheck("none") looks for nothing. docs/checking.md describes the kinds.
func WithCheck(kinds ...string) Option {
	return withVariable(check.CheckVariable, cmp.Or(strings.Join(kinds, ","), "all"))
}

// WithSuppress hides the reports that match any of the patterns: a kind, a kernel or a place in the source, as in
// "histogram", "scan.cu:41" or "global-race:blur*". They add to those of $DOORBELL_SUPPRESS.
func WithSuppress(patterns ...string) Option {
	return func(o *options) {
		list := append([]string{o.getenv(check.SuppressVariable)}, patterns...)
		withVariable(check.SuppressVariable, report.JoinLists(list...))(o)
	}
}

// WithChaos makes the software GPU delay and reorder whatever nothing orders, with choices that the seed fixes. It
// overrides $DOORBELL_CHAOS. Hardware ignores it.
func WithChaos(seed uint64) Option {
	return withVariable(check.ChaosVariable, strconv.FormatUint(seed, 10))
}

// WithTrace writes the device's timeline to a file that Perfetto opens. In the path, %p stands for the process id. It
// overrides $DOORBELL_TRACE, and an empty path writes none.
func WithTrace(path string) Option { return withVariable(check.TraceVariable, path) }

func withVariable(name, value string) Option {
	return func(o *options) {
		if o.variables == nil {
			o.variables = map[string]string{}
		}
		o.variables[name] = value
	}
}

func (o *options) getenv(name string) string {
	if value, ok := o.variables[name]; ok {
		return value
	}
	if name == check.CheckVariable && o.ledger != nil {
		return cmp.Or(os.Getenv(name), o.ledger.Checks)
	}
	return os.Getenv(name)
}

func (o *options) readSettings() (err error) {
	if o.settings, err = check.ReadSettings(o.getenv, false); err == nil {
		o.log, err = o.settings.NewLog(os.Stderr)
	}
	if bad, ok := errors.AsType[*check.SettingError](err); ok && o.variables[bad.Variable] != "" {
		err = bad.Err
	}
	if err != nil {
		return invalid("%v", err)
	}
	o.log.Held = o.ledger != nil
	return nil
}
