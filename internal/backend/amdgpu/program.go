package amdgpu

import (
	"context"
	"fmt"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/image"
)

type program struct {
	entries    backend.EntryPoints
	device     *device
	executable hsa.Executable
	globals    []string
	callsHost  bool // it is counted among the users of the device's heap
}

func (d *device) Load(ctx context.Context, data []byte) (backend.Program, error) {
	module, err := backend.SelectModule(data, d.target)
	if err != nil {
		return nil, err
	}
	executable, err := d.agent.Load(module.Data)
	if err != nil {
		return nil, Classify(err)
	}
	p := &program{device: d, executable: executable}
	for _, g := range module.Globals {
		p.globals = append(p.globals, g.Name)
	}
	offered, err := p.openServices(ctx, module)
	if err != nil {
		p.Unload()
		return nil, err
	}
	for i := range module.Kernels {
		if err := p.resolve(module, &module.Kernels[i], offered); err != nil {
			p.Unload()
			return nil, fmt.Errorf("kernel %s: %w", image.Brief(module.Kernels[i].Name), err)
		}
	}
	return p, nil
}

func (p *program) resolve(module *image.Module, source *image.Kernel, offered programServices) error {
	symbol, err := p.executable.Symbol(source.Symbol)
	if hsa.StatusOf(err) == hsa.StatusInvalidSymbolName {
		return fmt.Errorf("%w: %w", backend.ErrInvalidImage, err)
	} else if err != nil {
		return Classify(err)
	}
	k, err := newKernel(p.device, source, symbol.Addr)
	if err != nil {
		return fmt.Errorf("%w: %w", backend.ErrInvalidImage, err)
	}
	k.offerRanges(module, source)
	k.services = offered.forKernel(source)
	p.entries.Add(k, source.Role)
	return nil
}

func (p *program) EntryPoints() backend.EntryPoints { return p.entries }
func (p *program) Globals() []string                { return p.globals }

func (p *program) Unload() {
	if p.executable.Destroy(); p.callsHost {
		p.device.leaveHeap()
	}
}

func (p *program) Global(name string) (backend.Memory, error) {
	symbol, err := p.executable.Symbol(name)
	if err != nil {
		return backend.Memory{}, Classify(err)
	}
	if symbol.Kind != hsa.VariableSymbol {
		return backend.Memory{}, backend.ErrNotFound
	}
	return p.device.deviceMemory(symbol.Addr, symbol.Size), nil
}
