package lift

import (
	"regexp"

	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/emu/target"
)

// Accuracy says whether the result of an instruction can differ from the card's, NaN payloads aside.
type Accuracy uint8

// The accuracies.
const (
	Exact      Accuracy = iota
	WithinULP           // the card approximates too
	Unmeasured          // nobody has published how the card rounds
	Fast                // see Program.FastMath
	Filtered            // the card keeps fewer digits in a filter's sum, and in a level of detail
)

func (a Accuracy) String() string {
	return [...]string{
		Exact:      "exact",
		WithinULP:  "within 1 ulp of the true result, and the card approximates too",
		Unmeasured: "rounded after each product, and how the card rounds it is not known",
		Fast:       "summed by fused multiply-adds, for fast math",
		Filtered:   "exact for a point sample; a linear filter has the card's weights, but rounds its sum only once",
	}[a]
}

var (
	transcendental = regexp.MustCompile(`^v_(s_)?(rcp|rsq|sqrt|exp|log|sin|cos)_`)
	floatDot       = regexp.MustCompile(`^v_(dual_)?dot\dc?_b?f`)
	narrowProduct  = regexp.MustCompile(`^v_(mfma|smfmac|wmma|swmmac)_b?f.*(f16|[bf][fp]8|f4|xf32)$`)
)

// AccuracyOf returns that of a supported operation.
func AccuracyOf(op isa.Op, on *target.Architecture, fastMath bool) Accuracy {
	switch name := op.String(); {
	case transcendental.MatchString(name):
		return WithinULP
	case isa.ImageFormOf(op).Access == isa.Samples:
		return Filtered
	case floatDot.MatchString(name) && (on.DotSum == ir.FusedSum || on.DotSum == ir.CDNA2Sum):
		return Unmeasured
	case fastMath && (floatDot.MatchString(name) || narrowProduct.MatchString(name)):
		return Fast
	}
	return Exact
}
