// Package llvm asks LLVM's disassembler what encodings mean, for the table generator and for tests.
package llvm

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"
)

// MC is the program that [Disassemble] runs.
const MC = "llvm-mc-22"

// Each probe is followed by this instruction, which shows where the probe's text ends.
const (
	separatorBytes = "[0xef 0xbe 0x80 0xbf]\n"
	separatorText  = "s_nop 0xbeef"
)

// Disassemble returns the text of the first instruction of each probe, or "" where it is invalid. All the probes go
// to one process.
func Disassemble(ctx context.Context, processor string, wave64 bool, probes [][]byte) ([]string, error) {
	var input bytes.Buffer
	for _, probe := range probes {
		fmt.Fprintf(&input, "[% #x]\n%s", probe, separatorBytes)
	}
	feature := "-mattr=+wavefrontsize32"
	if wave64 {
		feature = "-mattr=+wavefrontsize64"
	}
	if strings.HasPrefix(processor, "gfx12") { // By default LLVM knows no halves of registers there.
		feature += ",+real-true16"
	}
	cmd := exec.CommandContext(ctx, MC, "--disassemble", "-triple=amdgcn-amd-amdhsa", "-mcpu="+processor, feature)
	var output strings.Builder
	cmd.Stdin, cmd.Stdout = &input, &output
	// An invalid probe makes the program fail, so success is judged by the number of answers.
	err := cmd.Run()
	answers := strings.Split(output.String(), separatorText)
	if len(answers) != len(probes)+1 {
		return nil, fmt.Errorf("%s answered %d of %d probes: %w", MC, len(answers)-1, len(probes), err)
	}
	for i, answer := range answers {
		answer = strings.TrimPrefix(strings.TrimSpace(answer), ".text")
		first, _, _ := strings.Cut(strings.TrimSpace(answer), "\n")
		answers[i] = strings.TrimSpace(first)
	}
	return answers[:len(probes)], nil
}
