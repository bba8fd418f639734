package soft

import (
	"cmp"
	"math"
	"runtime"
	"slices"
	"strings"

	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/image"
)

// Agent implements hsa.Agent.
type Agent struct {
	runtime *Runtime
	info    hsa.AgentInfo
	pools   []hsa.Pool
	heap    device.Heap

	// The rest is for a GPU.
	gpu     device.Device
	target  image.Target
	kernels registry[uint64, loadedKernel] // by descriptor
}

// addAgent gives the agent the pools that ROCm's runtimes look for on one of its kind.
func (r *Runtime) addAgent(a *Agent, label string, pools ...hsa.PoolFlags) {
	a.runtime, a.info.Node = r, len(r.agents)
	for _, flags := range pools {
		p := &Pool{owner: a, flags: flags, label: label}
		if flags&hsa.Kernarg != 0 {
			p.label = "kernel argument block"
		}
		a.pools = append(a.pools, p)
	}
	r.agents = append(r.agents, a)
}

func (r *Runtime) addCPU() {
	info := hsa.AgentInfo{Kind: hsa.CPU, Model: "Host CPU", ComputeUnits: runtime.NumCPU()}
	r.addAgent(&Agent{info: info, heap: r.driver.Host()},
		"host buffer", hsa.FineGrained, hsa.FineGrained|hsa.Kernarg, hsa.CoarseGrained)
}

func (r *Runtime) cpu() *Agent { return r.agents[0] }

func (r *Runtime) addGPU(gpu device.Device) error {
	info := gpu.Properties().AgentInfo
	target, err := image.ParseTarget(info.Target)
	if err != nil {
		return &hsa.Error{Status: hsa.StatusInvalidISA, Err: err}
	}
	if r.config.XNACK && target.XNACK == image.Off && !strings.Contains(r.config.Target, ":xnack") {
		target.XNACK = image.On
	}
	side := uint32(info.MaxGroupSize)
	info.Kind, info.Model, info.Target = hsa.GPU, "Doorbell software GPU", target.String()
	info.MaxGroupDim = [3]uint32{side, side, side}
	info.MaxGridDim = cmp.Or(info.MaxGridDim, [3]uint32{math.MaxUint32, math.MaxUint32, math.MaxUint32})
	info.MinQueueSize, info.MaxQueueSize = minQueueSize, maxQueueSize
	r.addAgent(&Agent{info: info, heap: gpu, gpu: gpu, target: target},
		"device buffer", hsa.CoarseGrained, hsa.FineGrained)
	return nil
}

// Info implements hsa.Agent.
func (a *Agent) Info() hsa.AgentInfo { return a.info }

// Pools implements hsa.Agent. Each is a *Pool.
func (a *Agent) Pools() []hsa.Pool { return slices.Clone(a.pools) }

// Elapsed implements hsa.Agent. It also gives the times of a transfer.
func (a *Agent) Elapsed(completion hsa.Signal) (start, end uint64) {
	s, ok := completion.(*Signal)
	if !ok {
		return 0, 0
	}
	return s.Times()
}
