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
	"github.com/doorbell/doorbell/internal/emu/target"
	"github.com/doorbell/doorbell/internal/gen/kernelc"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testrig"
)

//go:generate go run ../../../cmd/doorbell gen --bundle-only --target gfx1030 testdata/races.cu

const raceItems = 8 * 256

var raceGrid = doorbell.Cover(raceItems, 256)

// raceRig is a checked device with testdata/races.cu loaded.
type raceRig struct {
	testrig.Rig
	first, second           *doorbell.Queue
	data, flags, out, fresh *doorbell.Buffer[int32]
	reports                 func() string
}

func newRaceRig(t *testing.T, name, engine, kinds string, bundle []byte) *raceRig {
	t.Helper()
	device, reports := openRecorded(t, name, doorbell.WithEngine(engine), doorbell.WithCheck(kinds))
	r := &raceRig{Rig: testrig.New(t, device, bundle), reports: reports}
	r.first, r.second = r.Queue, must.Get(device.NewQueue())
	for _, b := range []**doorbell.Buffer[int32]{&r.data, &r.flags, &r.out, &r.fresh} {
		*b = must.Get(doorbell.Alloc[int32](device, 2*raceItems))
	}
	indices := make([]int32, 2*raceItems)
	for i := range indices {
		indices[i] = int32(i)
	}
	must.OK(r, r.data.Write(t.Context(), r.first, indices))
	must.OK(r, r.flags.Fill(t.Context(), r.first, 0))
	must.OK(r, r.out.Fill(t.Context(), r.first, 0))
	must.OK(r, r.first.Sync(t.Context()))
	return r
}

func record(q *doorbell.Queue) *doorbell.Event { return must.Get(q.Record()) }

var reportedKind = regexp.MustCompile(`(?m)^doorbell: ([\w-]+): `)

// expect waits for all work, and fails unless there are reports of exactly one kind, or with "" none.
func (r *raceRig) expect(kind string, details ...string) {
	r.Helper()
	must.OK(r, r.Device.Sync(r.Context()))
	text := r.reports()
	var kinds []string
	for _, m := range reportedKind.FindAllStringSubmatch(text, -1) {
		kinds = append(kinds, m[1])
	}
	if got := strings.Join(slices.Compact(kinds), ","); got != kind {
		r.Errorf("got reports of %q, want %q\n%s", got, kind, text)
	}
	for _, detail := range details {
		if !regexp.MustCompile(detail).MatchString(text) {
			r.Errorf("no match for %q in\n%s", detail, text)
		}
	}
}

func raceBundle(t *testing.T) []byte { return must.ReadFile(t, "testdata/races.bundle") }

var kernelFaults = map[string]string{
	"reverse": "shared-race", "reuseTile": "shared-race", "readHistogram": "shared-race",
	"clearHistogram": "shared-race", "sharedCounter": "shared-race",
	"smoothInPlace": "global-race", "lostUpdate": "global-race", "lastWriter": "global-race",
	"acrossWaves": "global-race", "neighbouringBytes": "global-race", "handOver": "global-race",
	"flagTooEarly": "global-race", "lastGroupSums": "global-race",
	"readFresh": "uninitialized", "accumulate": "uninitialized", "shortTile": "uninitialized",
}

var correctKernels = []string{
	"waveSynchronous", "oneValue", "lookBack", "spinLock", "gridBarrier", "flagInShared", "flagsInShared",
	"mixedAtomics", "copyPadding",
}

func checkKernels(t *testing.T, device, engine string, bundle []byte) {
	t.Helper()
	checkTwins(t, device, engine, bundle, kernelFaults, correctKernels...)
}

func checkTwins(t *testing.T, device, engine string, bundle []byte, faults map[string]string, correct ...string) {
	t.Helper()
	want := map[string]string{}
	for name, kind := range faults {
		want[name+"Faulty"], want[name+"Fixed"] = kind, ""
	}
	for _, name := range correct {
		want[name] = ""
	}
	for name, kind := range want {
		t.Run(name, func(t *testing.T) {
			r := newRaceRig(t, device, engine, "1", bundle)
			r.Launch(r.first, name, raceGrid, r.data, r.flags, r.out, r.fresh)
			r.expect(kind)
		})
	}
}

func TestRacesWithinKernels(t *testing.T) {
	for _, engine := range cpu.Engines() {
		t.Run(engine, func(t *testing.T) { checkKernels(t, "soft", engine, raceBundle(t)) })
	}
}

// Each family encodes fences and atomics in its own way.
func TestRacesOnEveryTarget(t *testing.T) {
	for _, name := range target.Representatives()[1:] {
		t.Run(name, func(t *testing.T) {
			bundle := must.Get(kernelc.Compile(t.Context(), "testdata/races.cu", testrig.Options(t, name)))
			checkKernels(t, "soft:"+name, "", bundle)
		})
	}
}

func TestRacesAroundSplitBarriers(t *testing.T) {
	bundle := must.Get(kernelc.Compile(t.Context(), "testdata/split.cu", testrig.Options(t, "gfx1201")))
	for _, engine := range cpu.Engines() {
		t.Run(engine, func(t *testing.T) {
			checkTwins(t, "soft:gfx1201", engine, bundle, map[string]string{
				"earlySignal": "shared-race", "lateWait": "shared-race", "pipeline": "shared-race",
				"earlySignalInMemory": "global-race", "lateWaitInMemory": "global-race",
			}, "flagBeforeWait")
		})
	}
}

func TestRaceReportNamesBothSides(t *testing.T) {
	r := newRaceRig(t, "soft", "", "1", raceBundle(t))
	r.Launch(r.first, "handOverFaulty", raceGrid, r.data, r.flags, r.out, r.fresh)
	r.expect("global-race", `two groups to offset 0 of the device buffer of 16384 bytes`,
		`store of 4 bytes by kernel handOverFaulty at .* \(group 0,0,0, work-item 0,0,0, packet \d+ of queue \d+\)`,
		`load of 4 bytes by kernel handOverFaulty at .* \(group 1,0,0, work-item 0,0,0, `, `fix: `)
}

// finish lets the first queue's work end without the host being told.
func (r *raceRig) finish() {
	r.Helper()
	done := must.Get(doorbell.AllocHost[int32](r.Device, 1024))
	done.Host()[0] = 0
	must.OK(r, done.Slice(0, 1).Fill(r.Context(), r.first, 1))
	for peek(done.Host()) == 0 {
		must.OK(r, r.Context().Err())
	}
}

func (r *raceRig) produce(q *doorbell.Queue, first, step, value int32) {
	r.Helper()
	r.Launch(q, "produce", raceGrid, r.out, first, step, value)
}

func (r *raceRig) consume() {
	r.Helper()
	r.Launch(r.second, "consume", raceGrid, r.out, r.data)
}

var oneGroup = doorbell.Cover(256, 256)

// Each case has a fault unless it is fixed.
var queueFaults = map[string]func(r *raceRig, fixed bool){
	"missing wait": func(r *raceRig, fixed bool) {
		r.produce(r.first, 0, 1, 7)
		if e := record(r.first); fixed {
			must.OK(r, r.second.Wait(e))
		}
		r.consume()
	},
	"producer has long finished": func(r *raceRig, fixed bool) {
		r.produce(r.first, 0, 1, 7)
		e := record(r.first)
		r.finish()
		if must.OK(r, r.first.Err()); fixed { // Err makes the queue catch up, which tells the user nothing.
			must.OK(r, r.second.Wait(e))
		}
		r.consume()
	},
	"event recorded too early": func(r *raceRig, fixed bool) {
		e := record(r.first)
		r.produce(r.first, 0, 1, 7)
		if late := record(r.first); fixed {
			e = late
		}
		r.finish()
		must.OK(r, e.Sync(r.Context()))
		r.consume()
	},
	"wait on the wrong queue": func(r *raceRig, fixed bool) {
		waiter := must.Get(r.Device.NewQueue())
		if fixed {
			waiter = r.second
		}
		r.produce(r.first, 0, 1, 7)
		e := record(r.first)
		r.finish()
		must.OK(r, waiter.Wait(e))
		r.consume()
	},
	"overwritten while read": func(r *raceRig, fixed bool) {
		if r.consume(); fixed {
			<-record(r.second).Done()
		}
		r.produce(r.first, 0, 1, 7)
	},
	"upload": func(r *raceRig, fixed bool) {
		if must.OK(r, r.out.Write(r.Context(), r.first, []int32{1, 2, 3})); fixed {
			must.OK(r, r.first.Sync(r.Context()))
		}
		r.consume()
	},
	"download": func(r *raceRig, fixed bool) {
		r.produce(r.first, 0, 1, 7)
		must.OK(r, r.out.Read(r.Context(), map[bool]*doorbell.Queue{false: r.second, true: r.first}[fixed], make([]int32, 9)))
	},
	"halves that share one element": func(r *raceRig, fixed bool) {
		r.produce(r.first, 0, 1, 7)
		r.produce(r.second, map[bool]int32{false: raceItems - 1, true: raceItems}[fixed], 1, 8)
	},
	"every other element": func(r *raceRig, fixed bool) {
		r.produce(r.first, 0, 2, 7)
		r.produce(r.second, map[bool]int32{false: 0, true: 1}[fixed], 2, 8)
	},
	"cleared while counted": func(r *raceRig, fixed bool) {
		if r.Launch(r.first, "count", raceGrid, r.out); fixed {
			r.Launch(r.second, "count", raceGrid, r.out)
		} else {
			must.OK(r, r.out.Fill(r.Context(), r.second, 0))
		}
	},
	"flag between kernels": func(r *raceRig, fixed bool) {
		if fixed {
			r.Launch(r.second, "awaitAndConsume", oneGroup, r.out, r.data, r.flags)
		} else {
			r.consume()
		}
		r.Launch(r.first, "produceAndRaise", oneGroup, r.out, r.flags)
	},
	"flag that is raised again": func(r *raceRig, fixed bool) {
		r.Launch(r.first, "produceAndRaise", oneGroup, r.out, r.flags)
		must.OK(r, r.first.Sync(r.Context()))
		if fixed { // Polling a flag is no race with its store, whatever that changes.
			r.Launch(r.second, "awaitAndConsume", oneGroup, r.data, r.fresh, r.flags)
		} else {
			r.consume()
		}
		r.Launch(r.first, "produceAndRaise", oneGroup, r.out, r.flags)
	},
	"signal to the host": func(r *raceRig, fixed bool) {
		if !fixed {
			r.Launch(r.first, "produceAndRaise", oneGroup, r.out, r.flags)
			r.consume()
			return
		}
		s := must.Get(r.Device.NewSignal(0))
		r.Launch(r.first, "produceAndRaise", oneGroup, r.out, s)
		must.OK(r, s.Sync(r.Context(), doorbell.Equal, 1))
		r.consume()
	},
}

func TestRacesBetweenQueues(t *testing.T) { checkQueueFaults(t, queueFaults) }

// After a warm-up run, a store leaves memory as it was. It races all the same.
func TestRacesThatChangeNoValue(t *testing.T) {
	type access func(r *raceRig, q *doorbell.Queue)
	sevens := slices.Repeat([]int32{7}, raceItems)
	writers := map[string]access{
		"store":     func(r *raceRig, q *doorbell.Queue) { r.produce(q, 0, 1, 7) },
		"scattered": func(r *raceRig, q *doorbell.Queue) { r.produce(q, 0, 2, 7) },
		"fill":      func(r *raceRig, q *doorbell.Queue) { must.OK(r, r.out.Fill(r.Context(), q, 7)) },
		"upload":    func(r *raceRig, q *doorbell.Queue) { must.OK(r, r.out.Write(r.Context(), q, sevens)) },
	}
	others := map[string]access{
		"load": func(r *raceRig, q *doorbell.Queue) { r.Launch(q, "consume", raceGrid, r.out, r.data) },
		"copy": func(r *raceRig, q *doorbell.Queue) { must.OK(r, r.data.CopyFrom(r.Context(), q, r.out)) },
	}
	faults := map[string]func(*raceRig, bool){}
	add := func(name string, earlier, later access) {
		faults[name] = func(r *raceRig, fixed bool) {
			writers["fill"](r, r.first)
			must.OK(r, r.first.Sync(r.Context()))
			earlier(r, r.first)
			e := record(r.first)
			if r.finish(); fixed {
				must.OK(r, r.second.Wait(e))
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

func checkQueueFaults(t *testing.T, faults map[string]func(r *raceRig, fixed bool)) {
	t.Helper()
	for _, engine := range cpu.Engines() {
		for _, kinds := range []string{"queue-race", "1"} { // Alone, it works from logs.
			for name, run := range faults {
				for fixed, kind := range map[bool]string{false: "queue-race", true: ""} {
					t.Run(fmt.Sprint(engine, ",", kinds, ",", name, ",fixed=", fixed), func(t *testing.T) {
						r := newRaceRig(t, "soft", engine, kinds, raceBundle(t))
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
		r := newRaceRig(t, "soft", "", "1", raceBundle(t))
		must.OK(r, r.fresh.Write(t.Context(), r.first, make([]int32, written)))
		must.OK(r, r.fresh.Read(t.Context(), r.first, make([]int32, 100)))
		r.expect(kind)
	}
}

func TestCopiesPassOnWhatIsUnwritten(t *testing.T) {
	r := newRaceRig(t, "soft", "", "1", raceBundle(t))
	copied := must.Get(doorbell.Alloc[int32](r.Device, r.fresh.Len()))
	must.OK(r, copied.CopyFrom(t.Context(), r.first, r.fresh))
	r.expect("")
	r.Launch(r.first, "consume", raceGrid, copied, r.out)
	r.expect("uninitialized", `load of 4 bytes by kernel consume`)
}

//go:norace
//go:noinline
func peek(words []int32) int32 { return words[0] }
