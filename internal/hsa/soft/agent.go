package soft

import (
	"math"
	"runtime"
	"slices"
	"strings"

	"github.com/doorbell/doorbell/internal/emu/cpu"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/image"
)

// Agent implements hsa.Agent.
type Agent struct {
	runtime *Runtime
	info    hsa.AgentInfo
	pools   []hsa.Pool

	room *mem.Quota

	// The rest is for a GPU.
	gpu     *cpu.GPU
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

func (r *Runtime) addCPU(memorySize uint64) {
	info := hsa.AgentInfo{Kind: hsa.CPU, Model: "Host CPU", ComputeUnits: runtime.NumCPU()}
	r.addAgent(&Agent{info: info, room: mem.NewQuota(memorySize)},
		"host buffer", hsa.FineGrained, hsa.FineGrained|hsa.Kernarg, hsa.CoarseGrained)
}

func (r *Runtime) cpu() *Agent { return r.agents[0] }

func (r *Runtime) addGPU(config Config, room *mem.Quota) error {
	g, err := cpu.New(cpu.Config{
		Target: config.Target, Engine: config.Engine, Memory: &r.table, Interrupt: r.poller.nudge,
		WatchGlobal: config.WatchGlobal, WatchShared: config.WatchShared, CheckWaits: config.CheckWaits,
		Workers: config.Workers, Room: room, StrayLoads: config.ROCmClient,
	})
	if err != nil {
		if config.Engine != "" && !slices.Contains(cpu.Engines(), config.Engine) {
			return &hsa.Error{Status: hsa.StatusInvalidArgument, Err: err}
		}
		return &hsa.Error{Status: hsa.StatusInvalidISA, Err: err}
	}
	p := g.Properties()
	target, err := image.ParseTarget(p.Target)
	if err != nil {
		g.Close()
		return &hsa.Error{Status: hsa.StatusInvalidISA, Err: err}
	}
	if config.XNACK && target.XNACK == image.Off && !strings.Contains(config.Target, ":xnack") {
		target.XNACK = image.On
	}

	side := uint32(p.MaxGroupSize)
	info := hsa.AgentInfo{
		Kind: hsa.GPU, Model: "Doorbell software GPU", Target: target.String(), Engine: p.Engine, Fallback: p.Fallback,
		ComputeUnits: p.ComputeUnits, SIMDsPerUnit: p.SIMDsPerUnit, WavesPerUnit: p.WavesPerUnit, WaveSize: p.WaveSize,
		ClockHz: p.ShaderClockRate, TimestampHz: p.RealTimeClockRate,

		MaxGroupSize:    p.MaxGroupSize,
		MaxGroupDim:     [3]uint32{side, side, side},
		MaxGridDim:      [3]uint32{math.MaxUint32, math.MaxUint32, math.MaxUint32},
		GroupMemorySize: p.MaxSharedSize,
		MinQueueSize:    minQueueSize,
		MaxQueueSize:    maxQueueSize,
		HostAtomics:     true,
		HostMemory:      true,
	}
	r.addAgent(&Agent{info: info, room: room, gpu: g, target: target},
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
