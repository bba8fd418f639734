// Package report is the output of the checks: the kinds of bug, the form of a [Report], the [Log] that prints each one
// once, and the user's suppressions.
package report

import (
	"fmt"
	"strings"

	"github.com/doorbell/doorbell/internal/hsa/soft"
	"github.com/doorbell/doorbell/internal/image/symbol"
)

// Report is one finding. Its JSON form is a stored format.
type Report struct {
	Kind    Kind   `json:"kind"`
	Message string `json:"message"`
	Sides   []Side `json:"sides,omitempty"`
	Fix     string `json:"fix,omitempty"`

	// Key is equal for repeats of one finding of a kind. It defaults to the kernels and places of the sides, or
	// without sides to the message.
	Key string `json:"-"`

	// Brief is all of a fault in one line, for when no checks are on. It defaults to the message.
	Brief string `json:"-"`
}

// Side is one participant in a report, such as either access of a race.
type Side struct {
	Action   string     `json:"action"`           // as in "store of 4 bytes"
	Kernel   string     `json:"kernel,omitempty"` // demangled
	Place    string     `json:"place,omitempty"`  // a source line, or else an offset in the kernel's code
	Group    *[3]uint32 `json:"group,omitempty"`
	WorkItem *[3]uint32 `json:"workItem,omitempty"`
	Queue    uint64     `json:"queue,omitempty"`
	Packet   *uint64    `json:"packet,omitempty"`
}

// Sink takes reports, from any goroutine.
type Sink interface{ Report(Report) }

// SideOf describes a dispatch or a copy as a Side. instruction is the address of the one to blame, or 0.
func SideOf(w *soft.Work, action string, instruction uint64) Side {
	s := Side{Action: action}
	if w.Queue != nil {
		s.Queue, s.Packet = w.Queue.ID(), new(w.Index)
	}
	if w.Dispatch != nil {
		if s.Kernel = symbol.Readable(w.Dispatch.Kernel); instruction != 0 {
			s.Place = w.Executable.Place(instruction)
		}
	}
	return s
}

func (s Side) String() string {
	var out strings.Builder
	out.WriteString(s.Action)
	if s.Kernel != "" {
		fmt.Fprintf(&out, " by kernel %s", s.Kernel)
	}
	if s.Place != "" {
		fmt.Fprintf(&out, " at %s", s.Place)
	}
	var details []string
	for i, id := range [...]*[3]uint32{s.Group, s.WorkItem} {
		if id != nil {
			details = append(details, fmt.Sprintf("%s %d,%d,%d", [...]string{"group", "work-item"}[i], id[0], id[1], id[2]))
		}
	}
	if s.Packet != nil {
		details = append(details, fmt.Sprintf("packet %d of queue %d", *s.Packet, s.Queue))
	} else if s.Queue != 0 {
		details = append(details, fmt.Sprint("queue ", s.Queue))
	}
	if details != nil {
		fmt.Fprintf(&out, " (%s)", strings.Join(details, ", "))
	}
	return out.String()
}

// String returns the report's lines, without the last newline.
func (r Report) String() string {
	var out strings.Builder
	fmt.Fprintf(&out, "doorbell: %s: %s", r.Kind, r.Message)
	for _, s := range r.Sides {
		fmt.Fprintf(&out, "\n    %v", s)
	}
	if r.Fix != "" {
		fmt.Fprintf(&out, "\n    fix: %s", r.Fix)
	}
	return out.String()
}
