// Package stress tests the public API under load: random calls held against a model, long runs that must not grow, and
// the cost of many objects and of none. It uses the device that doorbell.Open("") chooses. Only the model runs by
// default.
//
//	go test ./internal/test/stress -race -run Model -episodes 100
//	go test ./internal/test/stress -v -timeout 0 -run Soak -soak 20m
//	go test ./internal/test/stress -v -timeout 0 -run Rounds -rounds 10000
//	go test ./internal/test/stress -v -run Idle -idle 5s
//	go test ./internal/test/stress -run '^$' -bench Scale
package stress

//go:generate go run github.com/doorbell/doorbell/cmd/doorbell gen --bundle-only testdata/kernels.cu
//go:generate go run github.com/doorbell/doorbell/cmd/doorbell gen --bundle-only testdata/print.cu
