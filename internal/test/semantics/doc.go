// Package semantics holds the tests of what instructions do on the software GPU, and the claims that they back, from
// which docs/reference/instructions.md is made.
//
// Expected values never come from the software GPU. The C sources in testdata are compiled for the host as well as for
// the GPU, and must leave the same bits in memory. Each instruction is also assembled by itself, and held to AMD's
// pseudo-code, worked out in Go's arithmetic. No test here has been run on AMD hardware, but testdata/captures has
// results that others captured on cards. Where those contradict the pseudo-code, the models follow the cards.
package semantics

//go:generate go run ./manual ../../../docs/reference/instructions.md
