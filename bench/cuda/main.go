// Command cuda measures Doorbell's launches beside those of CUDA C++, on the same NVIDIA GPU and in one run. It needs
// nvcc on PATH, to build the C++ side.
//
//	go run ./bench/cuda
//
// The two sides take turns, so that both meet the same machine, and every result is checked.
package main

import (
	"context"
	"embed"
	"flag"
	"fmt"
	"log"
	"runtime"
	"slices"
	"time"
)

//go:generate go run github.com/doorbell/doorbell/cmd/doorbell gen --target sm_70 step.cu

var (
	//go:embed step.bundle
	stepImage []byte
	//go:embed peer.cu step.cu
	peerSources embed.FS
)

// work is count launches of the step kernel on one work-item, then a Sync.
type work struct {
	name, title string
	count       uint32
	syncEach    bool
}

var works = []work{
	{name: "back-to-back", title: "Launches back to back", count: 50_000},
	{name: "round-trip", title: "Launch, then Sync", count: 10_000, syncEach: true},
}

func (w work) want() (sum uint64) {
	for i := range w.count {
		sum = sum*31 + uint64(i)
	}
	return sum
}

// side does some work, and returns how long it took and its result.
type side func(work) (time.Duration, uint64, error)

func main() {
	log.SetFlags(0)
	rounds := flag.Int("rounds", 15, "how many times each side does each kind of work")
	flag.Parse()
	if *rounds < 1 {
		log.Fatal("-rounds must be positive")
	}
	if err := run(context.Background(), *rounds); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, rounds int) error {
	ours, err := openDoorbell(ctx)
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
	fmt.Printf("%s, %s, %d cores. Time for one launch: median (least to most) of %d rounds.\n\n",
		info.Model, info.Driver, runtime.NumCPU(), rounds)
	fmt.Println("| Work | Doorbell | CUDA C++ | Doorbell's rate |\n| --- | ---: | ---: | ---: |")
	for _, w := range works {
		times, err := measure(w, rounds, ours.do, theirs.do)
		if err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
		fmt.Printf("| %s, %d | %s | %s | %.2fx |\n",
			w.title, w.count, times[0], times[1], times[1].median()/times[0].median())
	}
	return nil
}

// sample is microseconds for one launch, sorted.
type sample []float64

func (s sample) median() float64 { return s[len(s)/2] }

func (s sample) String() string {
	return fmt.Sprintf("%.2f µs (%.2f to %.2f)", s.median(), s[0], s[len(s)-1])
}

func measure(w work, rounds int, sides ...side) ([]sample, error) {
	samples := make([]sample, len(sides))
	for round := range rounds + 1 {
		for i, do := range sides {
			took, sum, err := do(w)
			if err != nil {
				return nil, err
			}
			if sum != w.want() {
				return nil, fmt.Errorf("side %d computed %#x, not %#x", i+1, sum, w.want())
			}
			if round > 0 { // the first warms up
				samples[i] = append(samples[i], float64(took)/float64(time.Microsecond)/float64(w.count))
			}
		}
	}
	for _, s := range samples {
		slices.Sort(s)
	}
	return samples, nil
}
