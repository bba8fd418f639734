package doorbell

import (
	"errors"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/test/must"
)

func TestMemoryLimit(t *testing.T) {
	const limit = 8 << 20
	for env, opts := range map[string][]Option{"8MiB": nil, "plenty": {WithMemoryLimit(limit)}} {
		t.Setenv("DOORBELL_MEMORY", env)
		d := must.Get(Open("soft", opts...))
		if got := d.Info().MemoryBytes; got != limit {
			t.Errorf("the device has %d bytes", got)
		}
		all := must.Get(Alloc[byte](d, limit))
		if _, err := Alloc[byte](d, 1); !errors.Is(err, ErrOutOfMemory) {
			t.Errorf("one byte more gave %v", err)
		}
		if err := errors.Join(all.Write(t.Context(), must.Get(d.NewQueue()), make([]byte, limit)), d.Close()); err != nil {
			t.Error(err)
		}
	}
}

func TestWorkerLimit(t *testing.T) {
	const unitsPerWorker = 2
	for env, opts := range map[string][]Option{"1": nil, "many": {WithWorkers(1)}} {
		t.Setenv("DOORBELL_WORKERS", env)
		d := must.Get(Open("soft", opts...))
		if got := d.Info().ComputeUnits; got != unitsPerWorker {
			t.Errorf("the device has %d compute units", got)
		}
		d.Close()
	}
}

func TestBadLimitsAreRefused(t *testing.T) {
	for want, option := range map[string]Option{"memory limit": WithMemoryLimit(-1), "workers": WithWorkers(-1)} {
		if _, err := Open("soft", option); !errors.Is(err, ErrInvalidArgument) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a complaint about the %s", err, want)
		}
	}
}
