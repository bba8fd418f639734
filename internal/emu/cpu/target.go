package cpu

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/image"
)

// processor is a GPU that the software one can be.
type processor struct {
	family *isa.Family

	waveSize     int
	simds        int // of a compute unit
	unitsPerCore int // Clients count RDNA's units in pairs, and fail with less than one pair.

	realTimeShift  uint          // see lift.Program
	packsWorkItems bool          // all three coordinates arrive in v0
	sramecc, xnack image.Feature // as cards are delivered; Any if it lacks the feature
}

// The first is the default.
var processors = []*processor{
	{family: isa.GFX1030, waveSize: 32, simds: 2, unitsPerCore: 2},
	{
		family: isa.GFX90A, waveSize: 64, simds: 4, unitsPerCore: 1, realTimeShift: 2, packsWorkItems: true,
		sramecc: image.On, xnack: image.Off,
	},
	{
		family: isa.GFX942, waveSize: 64, simds: 4, unitsPerCore: 1, packsWorkItems: true,
		sramecc: image.On, xnack: image.Off,
	},
	{family: isa.GFX1100, waveSize: 32, simds: 2, unitsPerCore: 2, packsWorkItems: true},
}

// Targets lists the processors that the software GPU can be, the default first.
func Targets() []string {
	names := make([]string, len(processors))
	for i, p := range processors {
		names[i] = p.family.Name
	}
	return names
}

// chooseTarget settles the features that a target leaves open.
func chooseTarget(name string) (*processor, image.Target, error) {
	name = cmp.Or(name, processors[0].family.Name)
	bare, _, _ := strings.Cut(name, ":")
	i := slices.Index(Targets(), bare)
	if i < 0 {
		return nil, image.Target{}, fmt.Errorf("%w: the software GPU has no target %q, only %s",
			ErrUnsupported, name, strings.Join(Targets(), ", "))
	}
	p := processors[i]
	target, err := image.ParseTarget(name)
	if err != nil {
		return nil, target, fmt.Errorf("%w: %w", ErrUnsupported, err)
	}
	if p.xnack == image.Any && target != (image.Target{Processor: bare}) {
		return nil, target, fmt.Errorf("%w: target %q: a %s has neither sramecc nor xnack", ErrUnsupported, name, bare)
	}
	target.SRAMECC, target.XNACK = cmp.Or(target.SRAMECC, p.sramecc), cmp.Or(target.XNACK, p.xnack)
	return p, target, nil
}
