//go:build linux && amd64

package rocmtest

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/hsa/hsalib"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

// The programs here run on a processor that has XNACK.
const withoutXNACK, withXNACK = "gfx90a", "gfx90a:xnack+"

func virtualJob(t *testing.T, runtime hipRuntime, target, name string, env ...string) job {
	t.Helper()
	object := compile(t, testenv.Tool(t, "clang++-22"), "testdata/virtual.hip", "-std=c++17", "-O1", "-c",
		deviceLibraries(t), "--rocm-path="+testenv.ROCm7(t, "/usr"), "-isystem", testenv.ROCm7(t, "/usr/include"),
		"--offload-arch="+withoutXNACK)
	program := compile(t, testenv.Tool(t, "g++"), object, runtime(t)...)
	return job{program: program, target: target, args: strings.Fields(name), env: env}
}

func TestVirtualMemoryAndIPC(t *testing.T) {
	skipUnlessDefaultTarget(t)
	for version, runtime := range newRuntimes {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			virtualJob(t, runtime, withoutXNACK, "").pass(t)
			virtualJob(t, runtime, withoutXNACK, "",
				"DOORBELL_CHECK=1", "HIP_MEM_POOL_USE_VM=1", "DEBUG_HIP_MEM_POOL_VMHEAP=1").pass(t)
			virtualJob(t, runtime, withXNACK, "pageable", "DOORBELL_CHECK=1").pass(t)

			o := virtualJob(t, runtime, withoutXNACK, "twoProcesses", "DOORBELL_CHECK=1").run(t)
			if !o.passed() || strings.Count(o.stderr, reportPrefix) != 1 || !strings.Contains(o.stderr, "has ended") {
				t.Error(o)
			}
			checkEventIsGone(t, o)
			if o := virtualJob(t, runtime, withoutXNACK, "managedOverrun").run(t); !strings.Contains(o.stderr, "0 bytes past") {
				t.Error(o)
			}
			virtualJob(t, runtime, withoutXNACK, "storesDuringExport").pass(t)
		})
	}
}

// checkEventIsGone looks for the files of the interprocess event that a program has named.
func checkEventIsGone(t *testing.T, o outcome) {
	t.Helper()
	name := regexp.MustCompile(`event /hip_(\w+)`).FindStringSubmatch(o.stdout)
	if name == nil {
		t.Fatalf("it names no event: %v", o)
	}
	for _, path := range []string{"/dev/shm/hip_" + name[1], "/tmp/" + name[1]} {
		if os.Remove(path) == nil {
			t.Errorf("%s was left behind: %v", path, o)
		}
	}
}

func TestEventsOfKilledProcesses(t *testing.T) {
	skipUnlessDefaultTarget(t)
	for name, fails := range map[string]bool{
		"hostWaitsForKilled": true, "streamWaitsForKilled": true, "hostQueriesKilled": false, "waiterIsKilled": false,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := virtualJob(t, hip7, withoutXNACK, name).run(t)
			reported := aborted(o) && strings.Contains(o.stderr, "has ended before the event completed")
			if fails && !reported || !fails && !o.passed() {
				t.Error(o)
			}
			checkEventIsGone(t, o)
		})
	}
}

func TestVirtualMemoryFaults(t *testing.T) {
	skipUnlessDefaultTarget(t)
	for name, target := range map[string]string{
		"unmapped": withXNACK, "readOnly": withoutXNACK, "otherGPU": withoutXNACK,
		"poolOverrun": withXNACK, "managedOverrun": withoutXNACK, "protectedPage": withXNACK,
	} {
		j := virtualJob(t, hip7, target, name)
		if name == "otherGPU" {
			j.gpus = 2
		}
		o := j.run(t)
		_, want, ok := strings.Cut(strings.TrimSpace(o.stdout), "expect ")
		if !ok || !aborted(o) || !strings.Contains(o.stderr, want) {
			t.Errorf("%s: %v", name, o)
		}
	}
}

func TestIPCSignals(t *testing.T) {
	skipUnlessDefaultTarget(t)
	program := compile(t, testenv.Tool(t, "g++"), "testdata/ipcsignal.cpp", "-std=c++20",
		"-I", testenv.ROCm7(t, "/usr/include"), testenv.ROCm7(t, debianLibs+"/"+hsalib.Name), "-Wl,--allow-shlib-undefined")
	for _, checks := range []string{"", "1"} {
		named := func(name string) job {
			return job{program: program, args: []string{name}, env: []string{"DOORBELL_CHECK=" + checks}}
		}
		named("peerExits").pass(t)
		if o := named("peerIsKilled").run(t); !o.passed() || !strings.Contains(o.stderr, "has ended unsatisfied") {
			t.Error(o)
		}
		if o := named("queueWaitsForKilledPeer").run(t); !strings.HasSuffix(o.stdout, "PASS\n") {
			t.Error(o)
		}
		if o := named("survivorKeepsWaiting").run(t); o.state.Success() || !strings.Contains(o.stderr, "keeps waiting") {
			t.Error(o)
		}
	}
}

func TestOpenMPUnifiedSharedMemory(t *testing.T) {
	skipUnlessDefaultTarget(t)
	llvm19 := testenv.CachePath(t, "llvm-19/usr/lib/llvm-19")
	program := compile(t, testenv.Installed(t, llvm19+"/bin/clang"), "testdata/unified.c", "-O2", "-fopenmp",
		"--offload-arch="+withoutXNACK, deviceLibraries(t), "-L"+llvm19+"/lib", "-Wl,-rpath,"+llvm19+"/lib")
	job{program: program, target: withoutXNACK, env: []string{"OMP_TARGET_OFFLOAD=mandatory", "HSA_XNACK=1"}}.pass(t)
}
