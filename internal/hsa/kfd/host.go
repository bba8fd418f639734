package kfd

import (
	"fmt"
	"io/fs"
	"os"
	"strings"
)

// Host is the file system of the real machine. Software GPUs take only PCI addresses that are free there, so that
// no tool mistakes another device for one of them.
type Host struct{ fs.FS }

// ThisHost returns that of the running machine. Go makes its own system calls, so it sees the real files.
func ThisHost() Host { return Host{os.DirFS("/")} }

func (h Host) has(name string) bool {
	_, err := fs.Lstat(h.FS, name)
	return err == nil
}

// An Address is a PCI domain and, in the low byte, a bus. A GPU is function 0 of device 0 there.
type Address uint32

// Domain returns the PCI domain.
func (a Address) Domain() uint32 { return uint32(a >> 8) }

// Location returns the bus, device and function, as KFD and HSA pack them.
func (a Address) Location() uint32 { return uint32(a&0xff) << 8 }

func (a Address) bus() string { return fmt.Sprintf("%04x:%02x", a.Domain(), uint8(a)) }

func (a Address) String() string { return a.bus() + ":00.0" }

// Addresses returns those of the first count GPUs.
func (h Host) Addresses(count int) (addresses []Address) {
	for a := Address(1); len(addresses) < count; a++ {
		if !h.has(busClass + "/" + a.bus()) {
			addresses = append(addresses, a)
		}
	}
	return addresses
}

// freeMinors returns numbers for DRM devices of one kind. They include those of the hidden cards, since ROCm SMI 5
// takes cards to be numbered without gaps.
func (t Tree) freeMinors(kind string, first, count int) (minors []int) {
	for minor := first; len(minors) < count; minor++ {
		if name := fmt.Sprint("/", kind, minor); t[drmClass+name].Link == "" && t[drmNodes+name].Link == "" {
			minors = append(minors, minor)
		}
	}
	return minors
}

// isAMD reports whether a DRM device is an AMD card, or one of its partitions or connectors.
func (h Host) isAMD(name string) bool {
	card, _, _ := strings.Cut(name, "-")
	target, _ := fs.ReadLink(h.FS, drmClass+"/"+card)
	vendor, _ := fs.ReadFile(h.FS, drmClass+"/"+card+"/device/vendor")
	return strings.Contains(target, "/amdgpu_xcp") || string(vendor) == fmt.Sprintf("0x%04x\n", vendorAMD)
}

// keepOtherVendors lists the host's DRM devices that are not AMD's. A link to its own path stands for the host's file.
func (t Tree) keepOtherVendors(host Host) {
	for _, dir := range []string{drmClass, drmNodes} {
		entries, _ := fs.ReadDir(host.FS, dir)
		t[dir] = File{Directory: true}
		for _, entry := range entries {
			if name := dir + "/" + entry.Name(); !host.isAMD(entry.Name()) {
				t[name] = File{Link: "/" + name}
			}
		}
	}
}
