package cpu

import "github.com/doorbell/doorbell/internal/emu/target"

// Targets lists the processors that the software GPU can be, the default first.
func Targets() []string { return target.Names() }
