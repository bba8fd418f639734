//go:build linux

// Command cuda measures Doorbell's launches, copies and waits beside those of CUDA C++, on the same NVIDIA GPU and in
// one run. It needs nvcc on PATH, to build the C++ side.
//
//	go run ./bench/cuda
//
// The sides take turns, so that all meet the same machine, and every result is checked.
package main

import (
	"cmp"
	"context"
	"embed"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"regexp"
	"runtime"
	"slices"
	"time"
)

//go:generate go run github.com/doorbell/doorbell/cmd/doorbell gen --bundle-only --target sm_70 kernels.cu

var (
	//go:embed kernels.bundle
	kernelsImage []byte
	//go:embed peer.cu kernels.cu
	peerSources embed.FS
)

var (
	rounds   = flag.Int("rounds", 9, "how many times each side does each kind of work")
	only     = flag.String("works", "", "a regular `expression` for the rows to measure, such as burst|round-trip|costs")
	batching = flag.Bool("batching", true, "let Doorbell batch launches")
)

// outcome is the result of one side doing one kind of work.
type outcome struct {
	elapsed, cpu time.Duration // wall-clock time, and the whole process's CPU time
	result       uint64
}

type side struct {
	name string
	do   func(w *work, seed uint64) (outcome, error)
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	if *rounds < 1 {
		log.Fatal("-rounds must be positive")
	}
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	wanted, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	ours, err := openDoorbell(ctx, *batching)
	if err != nil {
		return err
	}
	defer ours.device.Close()
	theirs, err := startPeer(ctx)
	if err != nil {
		return err
	}
	defer theirs.close()

	info := ours.device.Info()
	fmt.Printf("%s, driver for %s, %d cores.\n", info.Model, info.Driver, runtime.NumCPU())
	if wanted.MatchString("costs") { // first, before other work has left threads behind
		if err := cmp.Or(ours.reportWaiters(), ours.reportAllocations()); err != nil {
			return err
		}
	}
	fmt.Printf("\nMedians of %d rounds, with the CPU cores used in brackets.\n\n", *rounds)
	fmt.Println("| Work | Doorbell | CUDA C++ | Rate | Aim | CUDA graphs |\n|---|---:|---:|---:|---:|---:|")
	for _, w := range works {
		if !wanted.MatchString(w.name) {
			continue
		}
		sides := []side{{"Doorbell", ours.do}, {"CUDA C++", theirs.byStream}}
		if w.graph {
			sides = append(sides, side{"CUDA graphs", theirs.byGraph})
		}
		medians, err := measure(w, sides)
		if err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
		graphs := ""
		if w.graph {
			graphs = w.format(medians[2])
		}
		fmt.Printf("| %s | %s | %s | %.2fx | %.2fx | %s |\n", w.title, w.format(medians[0]), w.format(medians[1]),
			float64(medians[1].elapsed)/float64(medians[0].elapsed), w.goal, graphs)
	}
	return nil
}

// measure returns each side's median round.
func measure(w *work, sides []side) (medians []outcome, err error) {
	outcomes := make([][]outcome, len(sides))
	for range *rounds + 1 {
		seed := rand.Uint64() // so that nothing left from an earlier round passes
		want := w.want(w, seed)
		for i, s := range sides {
			o, err := s.do(w, seed)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", s.name, err)
			}
			if o.result != want {
				return nil, fmt.Errorf("%s computed %#x, not %#x", s.name, o.result, want)
			}
			outcomes[i] = append(outcomes[i], o)
		}
	}
	for _, all := range outcomes {
		all = all[1:] // the first warms up
		slices.SortFunc(all, func(a, b outcome) int { return cmp.Compare(a.elapsed, b.elapsed) })
		medians = append(medians, all[len(all)/2])
	}
	return medians, nil
}

func (w *work) format(o outcome) string {
	each, cores := float64(o.elapsed)/float64(w.count), float64(o.cpu)/float64(o.elapsed)
	switch {
	case w.bandwidth:
		return fmt.Sprintf("%.1f GB/s (%.1f)", float64(8*w.words)/each, cores)
	case each < 100:
		return fmt.Sprintf("%.1f ns (%.1f)", each, cores)
	}
	return fmt.Sprintf("%.2f µs (%.1f)", each/1000, cores)
}
