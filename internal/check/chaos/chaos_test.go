package chaos

import (
	"testing"
	"time"
)

func TestChoicesDependOnSeedStreamAndIndexOnly(t *testing.T) {
	seen := map[uint64]bool{}
	for n := range uint64(1000) {
		seed, stream, index := n%10, n/10%10, n/100
		c := decide(seed, stream, index)
		if c != decide(seed, stream, index) || c.waveSeed == 0 || seen[c.waveSeed] {
			t.Fatalf("seed %d, stream %d, packet %d: %+v", seed, stream, index, c)
		}
		seen[c.waveSeed] = true
	}
}

func TestDelaysAddUpSlowly(t *testing.T) {
	var total time.Duration
	for index := range uint64(100_000) {
		total += decide(1, 2, index).window
	}
	if total > 3*time.Second {
		t.Errorf("100,000 packets can be delayed by %v", total)
	}
}
