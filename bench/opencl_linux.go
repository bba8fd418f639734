package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"runtime"
	"strings"
	"unsafe"

	"github.com/ebitengine/purego"
)

// Constants of the OpenCL API.
const (
	clTrue             = 1
	clDeviceTypeCPU    = 2
	clDeviceNotFound   = clError(-1)
	clPlatformNotFound = clError(-1001)
	clPlatformName     = 0x902
	clDriverVersion    = 0x102d
	clProgramBuildLog  = 0x1183
	clMemReadWrite     = 1
)

// shortNames keeps the table's header narrow.
var shortNames = map[string]string{"Portable Computing Language": "PoCL", "Intel(R) OpenCL": "Intel"}

// clError is the status of a failed call.
type clError int32

func (e clError) Error() string { return fmt.Sprint("OpenCL error ", int32(e)) }

func statusError(function string, status int32) error {
	if status == 0 {
		return nil
	}
	return fmt.Errorf("%s: %w", function, clError(status))
}

// openCL calls the installable client driver's loader. It avoids purego's reflection, which would slow the peers'
// launches. Pointers are passed as integers, which is safe only when they are converted in the call itself.
type openCL struct {
	library   uintptr
	functions map[string]uintptr
}

func (cl *openCL) function(name string) (addr uintptr, err error) {
	if addr = cl.functions[name]; addr == 0 {
		addr, err = purego.Dlsym(cl.library, name)
		cl.functions[name] = addr
	}
	return addr, err
}

// call runs a function that returns a status.
//
//go:uintptrescapes
func (cl *openCL) call(name string, args ...uintptr) error {
	function, err := cl.function(name)
	if err != nil {
		return err
	}
	status, _, _ := purego.SyscallN(function, args...)
	return statusError(name, int32(status))
}

// create runs a function that returns an object, and whose last parameter, left out of args, receives the status.
//
//go:uintptrescapes
func (cl *openCL) create(name string, args ...uintptr) (uintptr, error) {
	function, err := cl.function(name)
	if err != nil {
		return 0, err
	}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	status := new(int32)
	pinner.Pin(status)
	object, _, _ := purego.SyscallN(function, append(args, uintptr(unsafe.Pointer(status)))...)
	return object, statusError(name, *status)
}

// text runs a function that gets a string about an object.
func (cl *openCL) text(name string, object, attribute uintptr) (string, error) {
	var text [256]byte
	err := cl.call(name, object, attribute, uintptr(len(text)), uintptr(unsafe.Pointer(&text)), 0)
	return string(bytes.TrimRight(text[:], "\x00")), err
}

// openPeers opens the CPU device of each OpenCL platform whose name matches; on an error, those opened so far.
func openPeers(pattern *regexp.Regexp) ([]runner, error) {
	library, _ := purego.Dlopen("libOpenCL.so.1", purego.RTLD_NOW)
	if library == 0 {
		return nil, nil // OpenCL is not installed
	}
	cl := &openCL{library: library, functions: map[string]uintptr{}}
	var platforms [16]uintptr
	var count uint32
	err := cl.call("clGetPlatformIDs", uintptr(len(platforms)), uintptr(unsafe.Pointer(&platforms)),
		uintptr(unsafe.Pointer(&count)))
	if err != nil && !errors.Is(err, clPlatformNotFound) {
		return nil, err
	}
	var peers []runner
	for _, platform := range platforms[:min(int(count), len(platforms))] {
		p := &peer{cl: cl}
		err := p.identify(platform)
		if errors.Is(err, clDeviceNotFound) || err == nil && !pattern.MatchString(p.title) {
			continue
		}
		if err == nil {
			peers = append(peers, p)
			err = p.open()
		}
		if err != nil {
			return peers, fmt.Errorf("%s: %w", p.title, err)
		}
	}
	return peers, nil
}

// A peer runs kernels on an OpenCL device.
type peer struct {
	cl                              *openCL
	title                           string
	device, context, queue, program uintptr
}

func (p *peer) name() string { return p.title }

func (p *peer) identify(platform uintptr) (err error) {
	if p.title, err = p.cl.text("clGetPlatformInfo", platform, clPlatformName); err != nil {
		return err
	}
	err = p.cl.call("clGetDeviceIDs", platform, clDeviceTypeCPU, 1, uintptr(unsafe.Pointer(&p.device)), 0)
	if err != nil {
		return err
	}
	version, err := p.cl.text("clGetDeviceInfo", p.device, clDriverVersion)
	p.title = cmp.Or(shortNames[p.title], p.title) + " " + regexp.MustCompile(`\d+\.\d+`).FindString(version)
	return err
}

func (p *peer) open() (err error) {
	if p.context, err = p.cl.create("clCreateContext", 0, 1, uintptr(unsafe.Pointer(&p.device)), 0, 0); err != nil {
		return err
	}
	if p.queue, err = p.cl.create("clCreateCommandQueue", p.context, p.device, 0); err != nil {
		return err
	}
	text := cString(source)
	p.program, err = p.cl.create("clCreateProgramWithSource", p.context, 1, uintptr(unsafe.Pointer(&text)), 0)
	if err != nil {
		return err
	}
	if err := p.cl.call("clBuildProgram", p.program, 0, 0, 0, 0, 0); err != nil {
		log := make([]byte, 1<<20)
		logErr := p.cl.call("clGetProgramBuildInfo", p.program, p.device, clProgramBuildLog, uintptr(len(log)),
			uintptr(unsafe.Pointer(&log[0])), 0)
		return errors.Join(fmt.Errorf("%w\n%s", err, strings.TrimRight(string(log), "\x00")), logErr)
	}
	return nil
}

func cString(s string) *byte { return &append([]byte(s), 0)[0] }

// release frees an object, unless it was never created.
func (cl *openCL) release(kind string, object uintptr) error {
	if object == 0 {
		return nil
	}
	return cl.call("clRelease"+kind, object)
}

func (p *peer) close() error {
	return errors.Join(
		p.cl.release("Program", p.program), p.cl.release("CommandQueue", p.queue), p.cl.release("Context", p.context))
}

func (p *peer) prepare(w *workload) (job, error) {
	kernel, err := p.cl.create("clCreateKernel", p.program, uintptr(unsafe.Pointer(cString(w.kernel))))
	if err != nil {
		return nil, err
	}
	j := &peerJob{peer: p, workload: w, handle: kernel, buffers: map[int]uintptr{}}
	for i, arg := range w.args {
		if err := j.setArg(i, arg); err != nil {
			return nil, errors.Join(err, j.close())
		}
	}
	return j, nil
}

type peerJob struct {
	*peer
	*workload
	handle  uintptr         // of the kernel
	buffers map[int]uintptr // by argument
}

func (j *peerJob) setArg(i int, arg any) (err error) {
	bits, size := uint64(0), uintptr(4)
	switch arg := arg.(type) {
	case int32:
		bits = uint64(arg)
	case float32:
		bits = uint64(math.Float32bits(arg))
	case buffer:
		j.buffers[i], err = j.cl.create("clCreateBuffer", j.context, clMemReadWrite, uintptr(4*len(arg)), 0)
		bits, size = uint64(j.buffers[i]), unsafe.Sizeof(uintptr(0))
	default:
		err = fmt.Errorf("argument %d has type %T", i, arg)
	}
	if err != nil {
		return err
	}
	return j.cl.call("clSetKernelArg", j.handle, uintptr(i), size, uintptr(unsafe.Pointer(&bits)))
}

func (j *peerJob) transfer(function string, arg int, data buffer) error {
	return j.cl.call(function, j.queue, j.buffers[arg], clTrue, 0, uintptr(4*len(data)),
		uintptr(unsafe.Pointer(&data[0])), 0, 0, 0)
}

func (j *peerJob) write(arg int, data buffer) error {
	return j.transfer("clEnqueueWriteBuffer", arg, data)
}
func (j *peerJob) read(arg int, data buffer) error {
	return j.transfer("clEnqueueReadBuffer", arg, data)
}
func (j *peerJob) sync() error { return j.cl.call("clFinish", j.queue) }

func (j *peerJob) launch() error {
	dimensions := uintptr(min(j.items[1], 2))
	return j.cl.call("clEnqueueNDRangeKernel", j.queue, j.handle, dimensions, 0,
		uintptr(unsafe.Pointer(&j.items)), uintptr(unsafe.Pointer(&j.group)), 0, 0, 0)
}

func (j *peerJob) close() error {
	err := j.cl.release("Kernel", j.handle)
	for _, b := range j.buffers {
		err = errors.Join(err, j.cl.release("MemObject", b))
	}
	return err
}
