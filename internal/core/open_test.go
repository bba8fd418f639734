package core

import (
	"errors"
	"testing"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/test/must"
)

// withDriver gives the machine one driver, which has a number of GPUs or else is broken.
func withDriver(t *testing.T, gpus int, broken error) {
	t.Helper()
	t.Setenv("DOORBELL_DEVICE", "")
	t.Setenv("DOORBELL_ENGINE", "")
	before := drivers
	t.Cleanup(func() { drivers = before })
	drivers = []driver{{
		name: "cuda",
		list: func() ([]backend.Info, error) { return make([]backend.Info, gpus), broken },
		open: func(index int, _ Options) (backend.Device, error) {
			if index >= gpus {
				return nil, errors.Join(backend.ErrNoDevice, broken)
			}
			be, _, err := openSoft("", Options{})
			return be, err
		},
	}}
}

func TestOpenByName(t *testing.T) {
	const soft = "soft:gfx1030"
	for _, c := range []struct {
		gpus            int
		env, name, want string
	}{
		{0, "", "", soft},
		{0, "", "soft", soft},
		{0, "", soft, soft},
		{0, "", "gpu", ""},
		{0, "", "cuda", ""},
		{0, "gpu", "", ""},
		{2, "", "", "cuda:0"},
		{2, "", "gpu", "cuda:0"},
		{2, "", "cuda:1", "cuda:1"},
		{2, "soft", "", soft},
		{2, "soft", "cuda", "cuda:0"},
		{2, "", "cuda:2", ""},
		{2, "", "cuda:-1", ""},
		{2, "", "cuda:", ""},
		{2, "", "soft:z80", ""},
		{2, "", "abacus", ""},
		{2, "", "soft:gfx90a", "soft:gfx90a"},
		{2, "soft:gfx942:xnack+", "", "soft:gfx942:xnack+"},
		{2, "", "soft:gfx1100:xnack-", ""},
		{2, "", "soft:gfx90a:xnack", ""},
		{2, "", "soft:gfx11-generic", ""},
	} {
		withDriver(t, c.gpus, nil)
		t.Setenv("DOORBELL_DEVICE", c.env)
		d, err := Open(c.name, Options{})
		if got := d.Info().Name; got != c.want || (c.want == "") != errors.Is(err, backend.ErrNoDevice) {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
		d.Close()
	}
}

func TestBrokenDriverIsNotPassedOver(t *testing.T) {
	withDriver(t, 0, errDriver)
	for _, name := range []string{"", "gpu", "cuda"} {
		must.Fail(t, errorOf(Open(name, Options{})), errDriver)
	}
	if infos, err := Devices(); !errors.Is(err, errDriver) || len(infos) != 1 || infos[0].Backend != "soft" {
		t.Errorf("Devices returned %v, %v", infos, err)
	}
}
