package kfd

import (
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/doorbell/doorbell/internal/hsa"
)

// The host has Intel's graphics, an AMD card with a connector and a partition, and devices on buses 1 and 3.
func TestGPUsTakeThePlaceOfAMDCardsOnly(t *testing.T) {
	link := func(to string) *fstest.MapFile { return &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte(to)} }
	host := Host{fstest.MapFS{
		"sys/class/drm/card0/device/vendor":      {Data: []byte("0x8086\n")},
		"sys/class/drm/renderD128/device/vendor": {Data: []byte("0x8086\n")},
		"sys/class/drm/card1/device/vendor":      {Data: []byte("0x1002\n")},
		"sys/class/drm/renderD129/device/vendor": {Data: []byte("0x1002\n")},
		"sys/class/drm/card2":                    link("../../devices/platform/amdgpu_xcp_0/drm/card2"),

		"sys/class/drm/card0-DP-1": {}, "sys/class/drm/card1-DP-2": {}, "sys/class/drm/version": {},
		"dev/dri/card0": {}, "dev/dri/card1": {}, "dev/dri/renderD128": {}, "dev/dri/renderD129": {},
		"sys/class/pci_bus/0000:01": {}, "sys/class/pci_bus/0000:03": {},
	}}
	gpu := func(node int) Node {
		return Node{AgentInfo: hsa.AgentInfo{Kind: hsa.GPU, Node: node, Target: "gfx90a"}}
	}
	tree := Describe(host, []Node{{AgentInfo: hsa.AgentInfo{Kind: hsa.CPU}}, gpu(1), gpu(2)})

	for dir, want := range map[string]string{
		drmClass:               "host:card0 host:card0-DP-1 card1 card2 host:renderD128 renderD129 renderD130 host:version",
		drmNodes:               "host:card0 host:renderD128 renderD129 renderD130",
		"sys/kernel/debug/dri": "1 2",
		"sys/bus/pci/devices":  "0000:02:00.0 0000:04:00.0",
	} {
		var got []string
		for _, path := range slices.Sorted(maps.Keys(tree)) {
			if name, ok := strings.CutPrefix(path, dir+"/"); ok && tree[path].Link == "/"+path {
				got = append(got, "host:"+name)
			} else if ok {
				got = append(got, name)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s has %s, want %s", dir, got, want)
		}
	}
}
