package checktest

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/emu/cpu"
	"github.com/doorbell/doorbell/internal/gen/kernelc"
	"github.com/doorbell/doorbell/internal/image"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

//go:generate go run ../../../cmd/doorbell gen --bundle-only --target gfx1030 testdata/races.cu

const raceItems = 8 * 256

var raceGrid = doorbell.Cover(raceItems, 256)

// racer is a checked device with testdata/races.cu loaded.
type racer struct {
	t                       *testing.T
	device                  *doorbell.Device
	program                 *doorbell.Program
	first, second           *doorbell.Queue
	data, flags, out, fresh *doorbell.Buffer[int32]
	reports                 func() string
}

func newRacer(t *testing.T, name, engine, kinds string, bundle []byte) *racer {
	t.Helper()
	r := &racer{t: t}
	r.device, r.reports = openRecorded(t, name, doorbell.WithEngine(engine), doorbell.WithCheck(kinds))
	var err error
	r.program, err = r.device.Load(t.Context(), bundle)
	r.check(err)
	for _, q := range []**doorbell.Queue{&r.first, &r.second} {
		*q, err = r.device.NewQueue()
		r.check(err)
	}
	for _, b := range []**doorbell.Buffer[int32]{&r.data, &r.flags, &r.out, &r.fresh} {
		*b, err = doorbell.Alloc[int32](r.device, 2*raceItems)
		r.check(err)
	}
	indices := make([]int32, 2*raceItems)
	for i := range indices {
		indices[i] = int32(i)
	}
	r.check(r.data.Write(t.Context(), r.first, indices))
	r.check(r.flags.Fill(t.Context(), r.first, 0))
	r.check(r.out.Fill(t.Context(), r.first, 0))
	r.check(r.first.Sync(t.Context()))
	return r
}

func (r *racer) check(err error) {
	r.t.Helper()
	must.OK(r.t, err)
}

func (r *racer) launch(q *doorbell.Queue, name string, grid doorbell.Grid, args ...any) {
	r.t.Helper()
	k, err := r.program.Kernel(name)
	r.check(err)
	r.check(q.Launch(r.t.Context(), k, grid, args...))
}

func (r *racer) record(q *doorbell.Queue) *doorbell.Event {
	r.t.Helper()
	e, err := q.Record()
	r.check(err)
	return e
}

var reportedKind = regexp.MustCompile(`(?m)^doorbell: ([\w-]+): `)

// expect waits for all work, and fails unless there are reports of exactly one kind, or with "" none.
func (r *racer) expect(kind string, details ...string) {
	r.t.Helper()
	r.check(r.device.Sync(r.t.Context()))
	text := r.reports()
	var kinds []string
	for _, m := range reportedKind.FindAllStringSubmatch(text, -1) {
		kinds = append(kinds, m[1])
	}
	if got := strings.Join(slices.Compact(kinds), ","); got != kind {
		r.t.Errorf("got reports of %q, want %q\n%s", got, kind, text)
	}
	for _, detail := range details {
		if !regexp.MustCompile(detail).MatchString(text) {
			r.t.Errorf("no match for %q in\n%s", detail, text)
		}
	}
}

func raceBundle(t *testing.T) []byte {
	t.Helper()
	bundle := must.ReadFile(t, "testdata/races.bundle")
	return bundle
}

var kernelFaults = map[string]string{
	"reverse": "shared-race", "reuseTile": "shared-race", "readHistogram": "shared-race",
	"clearHistogram": "shared-race", "sharedCounter": "shared-race",
	"smoothInPlace": "global-race", "lostUpdate": "global-race", "lastWriter": "global-race",
	"acrossWaves": "global-race", "neighbouringBytes": "global-race", "handOver": "global-race",
	"flagTooEarly": "global-race", "lastGroupSums": "global-race",
	"readFresh": "uninitialized", "accumulate": "uninitialized", "shortTile": "uninitialized",
}

var correctKernels = []string{
	"waveSynchronous", "oneValue", "lookBack", "spinLock", "gridBarrier", "flagInShared", "mixedAtomics", "copyPadding",
}

func checkKernels(t *testing.T, device, engine string, bundle []byte) {
	t.Helper()
	want := map[string]string{}
	for name, kind := range kernelFaults {
		want[name+"Faulty"], want[name+"Fixed"] = kind, ""
	}
	for _, name := range correctKernels {
		want[name] = ""
	}
	for name, kind := range want {
		t.Run(name, func(t *testing.T) {
			r := newRacer(t, device, engine, "1", bundle)
			r.launch(r.first, name, raceGrid, r.data, r.flags, r.out, r.fresh)
			r.expect(kind)
		})
	}
}

func TestRacesWithinKernels(t *testing.T) {
	for _, engine := range cpu.Engines() {
		t.Run(engine, func(t *testing.T) { checkKernels(t, "soft", engine, raceBundle(t)) })
	}
}

// Each family marks fences and atomics in its own way.
func TestRacesOnEveryTarget(t *testing.T) {
	testenv.Tool(t, "clang-22")
	for _, name := range cpu.Targets()[1:] {
		t.Run(name, func(t *testing.T) {
			target, err := image.ParseTarget(name)
			must.OK(t, err)
			bundle, err := kernelc.Compile(t.Context(), "testdata/races.cu", kernelc.Options{Targets: []image.Target{target}})
			must.OK(t, err)
			checkKernels(t, "soft:"+name, "", bundle)
		})
	}
}

func TestRaceReportNamesBothSides(t *testing.T) {
	r := newRacer(t, "soft", "", "1", raceBundle(t))
	r.launch(r.first, "handOverFaulty", raceGrid, r.data, r.flags, r.out, r.fresh)
	r.expect("global-race", `two groups to offset 0 of the device buffer of 16384 bytes`,
		`store of 4 bytes by kernel handOverFaulty at .* \(group 0,0,0, work-item 0,0,0, packet \d+ of queue \d+\)`,
		`load of 4 bytes by kernel handOverFaulty at .* \(group 1,0,0, work-item 0,0,0, `, `fix: `)
}

// finish lets the first queue's work end without the host being told.
func (r *racer) finish() {
	r.t.Helper()
	done, err := doorbell.AllocHost[int32](r.device, 1024)
	r.check(err)
	done.Host()[0] = 0
	r.check(done.Slice(0, 1).Fill(r.t.Context(), r.first, 1))
	for peek(done.Host()) == 0 {
		r.check(r.t.Context().Err())
	}
}

func (r *racer) produce(q *doorbell.Queue, first, step, value int32) {
	r.t.Helper()
	r.launch(q, "produce", raceGrid, r.out, first, step, value)
}

func (r *racer) consume() {
	r.t.Helper()
	r.launch(r.second, "consume", raceGrid, r.out, r.data)
}

var oneGroup = doorbell.Cover(256, 256)

// Each case has a fault unless it is fixed.
var queueFaults = map[string]func(r *racer, fixed bool){
	"missing wait": func(r *racer, fixed bool) {
		r.produce(r.first, 0, 1, 7)
		if e := r.record(r.first); fixed {
			r.check(r.second.Wait(e))
		}
		r.consume()
	},
	"producer has long finished": func(r *racer, fixed bool) {
		r.produce(r.first, 0, 1, 7)
		e := r.record(r.first)
		r.finish()
		if r.check(r.first.Err()); fixed { // Err makes the queue catch up, which tells the user nothing.
			r.check(r.second.Wait(e))
		}
		r.consume()
	},
	"event recorded too early": func(r *racer, fixed bool) {
		e := r.record(r.first)
		r.produce(r.first, 0, 1, 7)
		if late := r.record(r.first); fixed {
			e = late
		}
		r.finish()
		r.check(e.Sync(r.t.Context()))
		r.consume()
	},
	"wait on the wrong queue": func(r *racer, fixed bool) {
		waiter, err := r.device.NewQueue()
		if r.check(err); fixed {
			waiter = r.second
		}
		r.produce(r.first, 0, 1, 7)
		e := r.record(r.first)
		r.finish()
		r.check(waiter.Wait(e))
		r.consume()
	},
	"overwritten while read": func(r *racer, fixed bool) {
		if r.consume(); fixed {
			<-r.record(r.second).Done()
		}
		r.produce(r.first, 0, 1, 7)
	},
	"upload": func(r *racer, fixed bool) {
		if r.check(r.out.Write(r.t.Context(), r.first, []int32{1, 2, 3})); fixed {
			r.check(r.first.Sync(r.t.Context()))
		}
		r.consume()
	},
	"download": func(r *racer, fixed bool) {
		r.produce(r.first, 0, 1, 7)
		r.check(r.out.Read(r.t.Context(), map[bool]*doorbell.Queue{false: r.second, true: r.first}[fixed], make([]int32, 9)))
	},
	"halves that share one element": func(r *racer, fixed bool) {
		r.produce(r.first, 0, 1, 7)
		r.produce(r.second, map[bool]int32{false: raceItems - 1, true: raceItems}[fixed], 1, 8)
	},
	"every other element": func(r *racer, fixed bool) {
		r.produce(r.first, 0, 2, 7)
		r.produce(r.second, map[bool]int32{false: 0, true: 1}[fixed], 2, 8)
	},
	"cleared while counted": func(r *racer, fixed bool) {
		if r.launch(r.first, "count", raceGrid, r.out); fixed {
			r.launch(r.second, "count", raceGrid, r.out)
		} else {
			r.check(r.out.Fill(r.t.Context(), r.second, 0))
		}
	},
	"flag between kernels": func(r *racer, fixed bool) {
		if fixed {
			r.launch(r.second, "awaitAndConsume", oneGroup, r.out, r.data, r.flags)
		} else {
			r.consume()
		}
		r.launch(r.first, "produceAndRaise", oneGroup, r.out, r.flags)
	},
	"flag that is raised again": func(r *racer, fixed bool) {
		r.launch(r.first, "produceAndRaise", oneGroup, r.out, r.flags)
		r.check(r.first.Sync(r.t.Context()))
		if fixed { // Polling a flag is no race with its store, whatever that changes.
			r.launch(r.second, "awaitAndConsume", oneGroup, r.data, r.fresh, r.flags)
		} else {
			r.consume()
		}
		r.launch(r.first, "produceAndRaise", oneGroup, r.out, r.flags)
	},
	"signal to the host": func(r *racer, fixed bool) {
		if !fixed {
			r.launch(r.first, "produceAndRaise", oneGroup, r.out, r.flags)
			r.consume()
			return
		}
		s, err := r.device.NewSignal(0)
		r.check(err)
		r.launch(r.first, "produceAndRaise", oneGroup, r.out, s)
		r.check(s.Sync(r.t.Context(), doorbell.Equal, 1))
		r.consume()
	},
}

func TestRacesBetweenQueues(t *testing.T) { checkQueueFaults(t, queueFaults) }

// After a warm-up run, a store leaves memory as it was. It races all the same.
func TestRacesThatChangeNoValue(t *testing.T) {
	type access func(r *racer, q *doorbell.Queue)
	sevens := slices.Repeat([]int32{7}, raceItems)
	writers := map[string]access{
		"store":     func(r *racer, q *doorbell.Queue) { r.produce(q, 0, 1, 7) },
		"scattered": func(r *racer, q *doorbell.Queue) { r.produce(q, 0, 2, 7) },
		"fill":      func(r *racer, q *doorbell.Queue) { r.check(r.out.Fill(r.t.Context(), q, 7)) },
		"upload":    func(r *racer, q *doorbell.Queue) { r.check(r.out.Write(r.t.Context(), q, sevens)) },
	}
	others := map[string]access{
		"load": func(r *racer, q *doorbell.Queue) { r.launch(q, "consume", raceGrid, r.out, r.data) },
		"copy": func(r *racer, q *doorbell.Queue) { r.check(r.data.CopyFrom(r.t.Context(), q, r.out)) },
	}
	faults := map[string]func(*racer, bool){}
	add := func(name string, earlier, later access) {
		faults[name] = func(r *racer, fixed bool) {
			writers["fill"](r, r.first)
			r.check(r.first.Sync(r.t.Context()))
			earlier(r, r.first)
			e := r.record(r.first)
			if r.finish(); fixed {
				r.check(r.second.Wait(e))
			}
			later(r, r.second)
		}
	}
	maps.Copy(others, writers)
	for name, other := range others {
		add("store then "+name, writers["store"], other)
		add(name+" then store", other, writers["store"])
	}
	add("fill then load", writers["fill"], others["load"])
	add("load then upload", others["load"], writers["upload"])
	checkQueueFaults(t, faults)
}

func checkQueueFaults(t *testing.T, faults map[string]func(r *racer, fixed bool)) {
	t.Helper()
	for _, engine := range cpu.Engines() {
		for _, kinds := range []string{"queue-race", "1"} { // Alone, it works from logs.
			for name, run := range faults {
				for fixed, kind := range map[bool]string{false: "queue-race", true: ""} {
					t.Run(fmt.Sprint(engine, ",", kinds, ",", name, ",fixed=", fixed), func(t *testing.T) {
						r := newRacer(t, "soft", engine, kinds, raceBundle(t))
						run(r, fixed)
						r.expect(kind)
					})
				}
			}
		}
	}
}

func TestFetchingWhatNothingWrote(t *testing.T) {
	for kind, written := range map[string]int{"uninitialized": 0, "": 1} {
		r := newRacer(t, "soft", "", "1", raceBundle(t))
		r.check(r.fresh.Write(t.Context(), r.first, make([]int32, written)))
		r.check(r.fresh.Read(t.Context(), r.first, make([]int32, 100)))
		r.expect(kind)
	}
}

func TestCopiesPassOnWhatIsUnwritten(t *testing.T) {
	r := newRacer(t, "soft", "", "1", raceBundle(t))
	copied, err := doorbell.Alloc[int32](r.device, r.fresh.Len())
	r.check(err)
	r.check(copied.CopyFrom(t.Context(), r.first, r.fresh))
	r.expect("")
	r.launch(r.first, "consume", raceGrid, copied, r.out)
	r.expect("uninitialized", `load of 4 bytes by kernel consume`)
}

//go:norace
//go:noinline
func peek(words []int32) int32 { return words[0] }
