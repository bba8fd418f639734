// Package kfd describes software GPUs in the files by which Linux's amdgpu driver and its compute interface, KFD,
// describe cards. ROCm SMI, AMD SMI, RCCL and LLVM's offload-arch read those rather than ask HSA.
//
// A property that a software GPU lacks has no file, and tools then report it as unsupported.
// cmd/libhsa/front/sysfs.c makes programs read the files in place of the host's.
package kfd

import (
	"fmt"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/doorbell/doorbell/internal/hsa"
)

// A Node is an agent of the topology.
type Node struct {
	hsa.AgentInfo
	Memory uint64

	// The rest is for a GPU.
	ChipID      uint32
	UniqueID    uint64
	CopyEngines int
	Integrated  bool
}

// A File is a directory, a symbolic link, or else a regular file.
type File struct {
	Text, Link string
	Directory  bool
	Writable   bool // devices are opened for writing, though nothing is written
}

// A Tree holds files by their paths from the root, without the first slash. Their parents are implied.
type Tree map[string]File

const (
	vendorAMD = 0x1002

	kfdDevice = "sys/devices/virtual/kfd/kfd"
	driver    = "sys/bus/pci/drivers/amdgpu"
	drmClass  = "sys/class/drm"
	drmNodes  = "dev/dri"
	busClass  = "sys/class/pci_bus"

	firstRenderMinor = 128
)

// Values of the kernel's kfd_sysfs.h.
const (
	heapSystem    = 0
	heapPublic    = 1
	linkPCIe      = 2
	linkEnabled   = 1
	pcieHopWeight = 20
)

// Describe returns the files of a machine with these nodes, of which the first is the CPU.
func Describe(host Host, nodes []Node) Tree {
	t := Tree{
		"sys/module/amdgpu/initstate":         {Text: "live\n"},
		kfdDevice + "/proc":                   {Directory: true},
		kfdDevice + "/topology/generation_id": {Text: "1\n"},
		"dev/kfd":                             {Link: "/dev/null"}, // which opens, and refuses every ioctl
	}
	t.link("sys/class/kfd/kfd", kfdDevice)
	t.link(driver+"/module", "sys/module/amdgpu")
	t.keepOtherVendors(host)

	gpus := nodes[1:]
	cards, minors := t.freeMinors("card", 0, len(gpus)), t.freeMinors("renderD", firstRenderMinor, len(gpus))
	t.addNode(nodes[0], len(nodes), 0, 0)
	for i, address := range host.Addresses(len(gpus)) {
		t.addNode(gpus[i], len(nodes), address, minors[i])
		t.addCard(gpus[i], address, cards[i], minors[i])
	}
	return t
}

// link adds a relative link, as sysfs has, so it stays within the tree.
func (t Tree) link(name, target string) {
	relative, _ := filepath.Rel(path.Dir(name), target) // both start at the root
	t[name] = File{Link: relative}
}

func (t Tree) line(name, layout string, args ...any) {
	t[name] = File{Text: fmt.Sprintf(layout+"\n", args...)}
}

type property struct {
	name  string
	value any // an integer
}

func format(list []property) string {
	var text strings.Builder
	for _, p := range list {
		fmt.Fprintln(&text, p.name, p.value)
	}
	return text.String()
}

func (t Tree) properties(dir string, list []property) {
	t[dir+"/properties"] = File{Text: format(list)}
}

// addNode adds a node of KFD's topology, which has count of them.
func (t Tree) addNode(n Node, count int, address Address, renderMinor int) {
	dir := fmt.Sprintf("%s/topology/nodes/%d", kfdDevice, n.Node)
	cores, units, arrays, vendor, heap, name := n.ComputeUnits, 0, 0, 0, heapSystem, ""
	if n.Kind == hsa.GPU {
		cores, units, arrays, vendor, heap, name = 0, n.ComputeUnits, 1, vendorAMD, heapPublic, n.processor()
	}
	t.line(dir+"/gpu_id", "%d", n.Node) // HSA_AMD_AGENT_INFO_DRIVER_UID
	t.line(dir+"/name", "%s", name)
	t[dir+"/caches"] = File{Directory: true}
	t.properties(dir+"/mem_banks/0", []property{{"heap_type", heap}, {"size_in_bytes", n.Memory}, {"flags", 0}})
	direct, indirect := t.addLinks(dir, n.Node, count)
	t.properties(dir, []property{
		{"cpu_cores_count", cores},
		{"simd_count", units * n.SIMDsPerUnit},
		{"mem_banks_count", 1},
		{"caches_count", 0},
		{"io_links_count", direct},
		{"p2p_links_count", indirect},
		{"cpu_core_id_base", 0},
		{"simd_id_base", 0},
		{"max_waves_per_simd", n.WavesPerUnit / max(n.SIMDsPerUnit, 1)},
		{"lds_size_in_kb", n.GroupMemorySize >> 10},
		{"gds_size_in_kb", 0},
		{"wave_front_size", n.WaveSize},
		{"array_count", arrays},
		{"simd_arrays_per_engine", arrays},
		{"cu_per_simd_array", units},
		{"simd_per_cu", n.SIMDsPerUnit},
		{"gfx_target_version", targetVersion(n.processor())},
		{"vendor_id", vendor},
		{"device_id", n.ChipID},
		{"location_id", address.Location()},
		{"domain", address.Domain()},
		{"drm_render_minor", renderMinor},
		{"hive_id", 0},
		{"num_sdma_engines", n.CopyEngines},
		{"num_sdma_xgmi_engines", 0},
		{"max_engine_clk_fcompute", n.ClockHz / 1e6},
		{"capability", 0},
		{"unique_id", n.UniqueID},
		{"num_xcc", arrays},
	})
}

// addLinks connects a node to all others by PCIe: the CPU and a GPU directly, and two GPUs through the CPU.
func (t Tree) addLinks(dir string, from, count int) (direct, indirect int) {
	t[dir+"/p2p_links"] = File{Directory: true}
	for to := range count {
		if to == from {
			continue
		}
		kind, index, hops := "io_links", &direct, 1
		if from != 0 && to != 0 {
			kind, index, hops = "p2p_links", &indirect, 2
		}
		t.properties(fmt.Sprintf("%s/%s/%d", dir, kind, *index), []property{
			{"type", linkPCIe}, {"node_from", from}, {"node_to", to}, {"weight", hops * pcieHopWeight},
			{"min_bandwidth", 0}, {"max_bandwidth", 0}, {"flags", linkEnabled},
		})
		*index++
	}
	return direct, indirect
}

// addCard adds a GPU's PCI device, on a root bus of its own, and its two DRM devices.
func (t Tree) addCard(n Node, address Address, card, renderMinor int) {
	bus := address.bus()
	root := "sys/devices/pci" + bus
	device := root + "/" + address.String()
	t[root+"/pci_bus/"+bus] = File{Directory: true}
	t.link(busClass+"/"+bus, root+"/pci_bus/"+bus)
	t.link("sys/bus/pci/devices/"+address.String(), device)
	t.link(driver+"/"+address.String(), device)
	t.link(device+"/driver", driver)

	const displayController = 0x038000
	t.line(device+"/class", "0x%06x", displayController)
	t.line(device+"/vendor", "0x%04x", vendorAMD)
	t.line(device+"/device", "0x%04x", n.ChipID)
	t.line(device+"/subsystem_vendor", "0x%04x", vendorAMD)
	t.line(device+"/subsystem_device", "0x%04x", n.ChipID)
	t.line(device+"/revision", "0x00")
	t.line(device+"/numa_node", "-1")
	t.line(device+"/uevent", "DRIVER=amdgpu\nPCI_CLASS=%X\nPCI_ID=%04X:%04X\nPCI_SLOT_NAME=%s",
		displayController, vendorAMD, n.ChipID, address)
	t.line(device+"/product_name", "%s", n.Model)
	t.line(device+"/unique_id", "%016x", n.UniqueID)
	for _, memory := range []string{"/mem_info_vram", "/mem_info_vis_vram"} {
		t.line(device+memory+"_total", "%d", n.Memory)
		t.line(device+memory+"_used", "0") // the library puts in what the reader has allocated
	}
	t.line(device+"/pp_dpm_sclk", "0: %dMhz *", n.ClockHz/1e6) // the rate of the clock that kernels read

	// ROCm SMI 5 skips a card without the first of these, takes a part number from between its dashes, and aborts without
	// the others. No sensor has a reading.
	t.line(device+"/vbios_version", "doorbell-none-0")
	t.line(device+"/hwmon/hwmon0/name", "amdgpu")
	t.line(device+"/hwmon/hwmon0/in0_label", "vddgfx")

	for _, name := range []string{fmt.Sprint("card", card), fmt.Sprint("renderD", renderMinor)} {
		t.link(drmClass+"/"+name, device+"/drm/"+name)
		t[device+"/drm/"+name+"/device"] = File{Link: "../../../" + address.String()} // ROCm SMI parses this
	}
	t[fmt.Sprint(drmNodes, "/renderD", renderMinor)] = renderNode(n)
	// A hidden card may have this number, and ROCm SMI would reset that one by reading a file here.
	t[fmt.Sprint("sys/kernel/debug/dri/", card)] = File{Directory: true}
}

// renderNode returns the file from which cmd/libhsa/front/driver.c answers a GPU's ioctls.
func renderNode(n Node) File {
	integrated := 0
	if n.Integrated {
		integrated = 1
	}
	return File{Writable: true, Text: "doorbell render node\n" + format([]property{
		{"unique_id", n.UniqueID}, {"memory", n.Memory}, {"clock_khz", n.ClockHz / 1e3}, {"chip_id", n.ChipID},
		{"compute_units", n.ComputeUnits}, {"wave_size", n.WaveSize}, {"integrated", integrated},
	})}
}

func (n Node) processor() string {
	name, _, _ := strings.Cut(n.Target, ":")
	return name
}

// targetVersion returns 90010 for gfx90a: the major version, and two decimal digits each for the minor and the
// stepping. It is 0 for the CPU.
func targetVersion(processor string) uint64 {
	digits, ok := strings.CutPrefix(processor, "gfx")
	if !ok || len(digits) < 3 {
		return 0
	}
	major, _ := strconv.ParseUint(digits[:len(digits)-2], 10, 8)
	rest, _ := strconv.ParseUint(digits[len(digits)-2:], 16, 8)
	return major*10000 + rest>>4*100 + rest&0xf
}
