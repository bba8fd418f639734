// Package core is the runtime behind the public API, whose types wrap the ones of the same names here and document what
// they promise. It does once, for all back ends, what internal/backend says that they may rely on.
//
// A launch flows one way, through four files. Copies (transfer.go) and host functions (host.go) join it at the second.
//
//	validate.go  checks the grid and the arguments, and packs them into a batch
//	order.go     gives the batch's commands their positions on the queue's timeline
//	submit.go    sends commands to the back end, with markers among them
//	complete.go  learns which markers were reached, and releases what the work used, or fails the queue
//
// Nothing polls a queue unless somebody waits for it (wait.go). Work keeps what it uses alive (lifetime.go).
// Checks and traces are observers (observer.go).
package core
