package report

import (
	"fmt"
	"slices"
	"strings"
)

// Kind is a kind of fault, by the name that its reports start with.
type Kind string

// The kinds.
const (
	OutOfBounds     Kind = "out-of-bounds"
	UseAfterFree    Kind = "use-after-free"
	InvalidPacket   Kind = "invalid-packet"
	PacketRewritten Kind = "packet-rewritten"
	SignalMisuse    Kind = "signal-misuse"
	QueueRace       Kind = "queue-race"
	SharedRace      Kind = "shared-race"
	GlobalRace      Kind = "global-race"
	Uninitialized   Kind = "uninitialized"
	MissingWait     Kind = "missing-wait"
	Deadlock        Kind = "deadlock"
	Leak            Kind = "leak"
)

// Trap is a kernel that has ended itself, or met an instruction that it cannot execute. No check is needed to see it.
const Trap Kind = "trap"

// OutOfMemory is a kernel that could not get memory for its scratch, its registers or its compiled code.
const OutOfMemory Kind = "out-of-memory"

// Check returns an error unless k is the name of a check.
func (k Kind) Check() error {
	if all.Has(k) {
		return nil
	}
	return fmt.Errorf("no check is called %q; there are %s", string(k), all)
}

// Kinds is a set of kinds.
type Kinds []Kind

var all = Kinds{
	OutOfBounds, UseAfterFree, InvalidPacket, PacketRewritten, SignalMisuse, QueueRace, SharedRace, GlobalRace,
	Uninitialized, MissingWait, Deadlock, Leak,
}

// Has reports whether any of the kinds is in the set.
func (set Kinds) Has(kinds ...Kind) bool {
	return slices.ContainsFunc(kinds, func(k Kind) bool { return slices.Contains(set, k) })
}

func (set Kinds) without(k Kind) Kinds {
	return slices.DeleteFunc(slices.Clone(set), func(other Kind) bool { return other == k })
}

// ParseKinds parses a comma-separated list of checks. "1" stands for the default kinds, "all" for all, and "0" or
// "none" for none. A kind with a minus is taken out, and a list that starts with a plus or a minus starts from the
// defaults. Leaks are among the defaults for a Go program, and not for a ROCm program.
func ParseKinds(list string, rocmClient bool) (Kinds, error) {
	usual := all
	if rocmClient {
		usual = all.without(Leak)
	}
	var set Kinds
	for i, item := range strings.Split(list, ",") {
		item = strings.TrimSpace(item)
		kind := Kind(strings.TrimLeft(item, "+-"))
		if i == 0 && string(kind) != item {
			set = usual
		}
		switch {
		case item == "" || item == "0" || item == "none":
		case item == "1":
			set = slices.Concat(set, usual)
		case item == "all":
			set = all
		case !all.Has(kind):
			return nil, kind.Check()
		case item[0] == '-':
			set = set.without(kind)
		default:
			set = append(set.without(kind), kind)
		}
	}
	return set, nil
}

func (set Kinds) String() string {
	names := make([]string, len(set))
	for i, k := range set {
		names[i] = string(k)
	}
	return strings.Join(names, ", ")
}
