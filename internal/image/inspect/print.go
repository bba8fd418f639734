package inspect

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/doorbell/doorbell/internal/image"
)

func count[T int | uint64](n T, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func within(origin string) string {
	if origin == "" {
		return ""
	}
	return " (" + image.Printable(origin) + ")"
}

// Print writes the listing for people. If there are several images, it ends with the totals for each target.
func (l *Listing) Print(w io.Writer) {
	type total struct{ images, kernels int }
	totals := map[string]total{}
	for i, m := range l.Images {
		if i > 0 {
			fmt.Fprintln(w)
		}
		m.print(w)
		totals[m.Target] = total{totals[m.Target].images + 1, totals[m.Target].kernels + len(m.Kernels)}
	}
	if len(l.Images) > 1 {
		fmt.Fprintln(w)
		for _, target := range slices.Sorted(maps.Keys(totals)) {
			t := totals[target]
			fmt.Fprintf(w, "%s: %s in %s\n", target, count(t.kernels, "kernel"), count(t.images, "image"))
		}
	}
}

func (m *Image) print(w io.Writer) {
	version := strconv.Itoa(m.Version)
	if m.Format == image.PTX.String() {
		version = fmt.Sprintf("%d.%d", m.Version/10, m.Version%10)
	}
	fmt.Fprintf(w, "%s %s, version %s, %s%s\n", m.Target, m.Format, version, count(m.Bytes, "byte"), within(m.Origin))
	for _, k := range m.Kernels {
		fmt.Fprintf(w, "  kernel %s\n", image.Printable(k.Name))
		symbol := ""
		if k.Symbol != k.Name {
			symbol = image.Printable(k.Symbol)
		}
		for _, line := range [][2]string{
			{"symbol", symbol}, {"runs", k.Role}, {"arguments", k.arguments()}, {"resources", k.resources()},
		} {
			if line[1] != "" {
				fmt.Fprintf(w, "    %-10s %s\n", line[0], line[1])
			}
		}
	}
	for _, g := range m.Globals {
		kind := map[bool]string{false: "global", true: "constant"}[g.Constant]
		fmt.Fprintf(w, "  %s %s, %s\n", kind, image.Printable(g.Name), count(g.Bytes, "byte"))
	}
}

func (k *Kernel) arguments() string {
	if k.Args == nil {
		return "not described"
	}
	var parts []string
	for _, a := range k.Args {
		text := a.Kind
		if a.Kind == argKinds[image.ArgValue] {
			text = fmt.Sprintf("%d-byte value", a.Bytes)
		}
		if a.Name != "" {
			text = image.Printable(a.Name) + ": " + text
		}
		parts = append(parts, text)
	}
	return cmp.Or(strings.Join(parts, ", "), "none")
}

func (k *Kernel) resources() string {
	var parts []string
	add := func(format string, n int) {
		if n != 0 {
			parts = append(parts, fmt.Sprintf(format, n))
		}
	}
	add("wave%d", k.WaveSize)
	add("%d VGPRs", k.VectorRegisters)
	add("%d SGPRs", k.ScalarRegisters)
	add("%d B shared", k.SharedBytes)
	add("%d B private", k.PrivateBytes)
	if k.DynamicStack {
		parts = append(parts, "dynamic stack")
	}
	add("%d B of code", int(k.CodeBytes))
	if size := k.RequiredGroupSize; size != [3]int{} {
		parts = append(parts, fmt.Sprintf("groups of %dx%dx%d", size[0], size[1], size[2]))
	} else {
		add("groups of up to %d", k.MaxGroupSize)
	}
	return strings.Join(parts, ", ")
}

// Print writes the verification for people: a line for each target, and below it what was refused, by instruction.
func (v *Verification) Print(w io.Writer) {
	for _, t := range v.Targets {
		verdict := "all can be executed"
		if n := t.refusedCount(); n > 0 {
			verdict = fmt.Sprintf("%d cannot be executed", n)
		}
		fmt.Fprintf(w, "%s: %s in %s (%s, %s): %s\n", t.Target, count(t.Instructions, "instruction"),
			count(t.Functions, "function"), count(t.Kernels, "kernel"), count(t.Images, "image"), verdict)
		var last string
		byInstruction := func(a, b Refusal) int { return cmp.Compare(a.Instruction, b.Instruction) }
		for _, r := range slices.SortedStableFunc(slices.Values(t.Refused), byInstruction) {
			if r.Instruction != last {
				fmt.Fprintf(w, "  %s\n", r.Instruction)
			}
			last = r.Instruction
			line := fmt.Sprintf("%d in %s, first at %#x%s", r.Count, image.Printable(r.Function), r.Address, within(r.Origin))
			if r.Detail != "" {
				line += ": " + r.Detail
			}
			fmt.Fprintf(w, "    %s\n", line)
		}
	}
}
