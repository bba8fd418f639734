package capi

import (
	"github.com/doorbell/doorbell/internal/emu/cpu/cpudev"
	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/target"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/kfd"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// Topology returns the agents that hsa_init will find with this environment, as the kernel driver would list them.
// Like the driver, it ignores ROCR_VISIBLE_DEVICES.
func Topology(targetID string, gpus int, getenv func(string) string) ([]kfd.Node, error) {
	processor, _, err := target.Choose(targetID)
	if err != nil {
		return nil, err
	}
	config := soft.Config{Config: device.Config{Target: targetID, GPUs: gpus}}
	if err := config.ReadEnvironment(getenv); err != nil {
		return nil, err
	}
	config.Engine = "interp" // which needs no executable memory
	r, err := soft.New(cpudev.Opener(nil), config)
	if err != nil {
		return nil, err
	}
	var nodes []kfd.Node
	for _, a := range r.Agents() {
		n := kfd.Node{AgentInfo: a.Info(), Memory: a.Pools()[0].Info().Size}
		if n.Kind == hsa.GPU {
			n.ChipID, n.UniqueID, n.CopyEngines = processor.ChipID, uniqueID(n.AgentInfo), copyEngines
			n.Integrated = processor.Integrated
		}
		nodes = append(nodes, n)
	}
	return nodes, r.Close()
}

func uniqueID(info hsa.AgentInfo) uint64 { return 0xd00bbe11<<32 | uint64(info.Node) }

// pciAddress is zero for the CPU.
func pciAddress(info hsa.AgentInfo) kfd.Address {
	if info.Kind != hsa.GPU {
		return 0
	}
	return kfd.ThisHost().Addresses(info.Node)[info.Node-1]
}
