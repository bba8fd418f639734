// Package semantics holds the tests of what instructions do on the software GPU. It has no code of its own.
//
// Expected values never come from the software GPU. The C sources in testdata are compiled for the host as well as for
// the GPU, and must leave the same bits in memory. Instructions that C does not reach are assembled one at a time, and
// held to Go's arithmetic. No test here has been run on AMD hardware.
package semantics
