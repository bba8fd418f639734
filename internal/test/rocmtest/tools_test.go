//go:build linux && amd64

package rocmtest

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	emutarget "github.com/doorbell/doorbell/internal/emu/target"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

func TestOffloadArchNamesEachTarget(t *testing.T) {
	skipUnlessDefaultTarget(t)
	tool := testenv.Installed(t, llvm22+"/bin/amdgpu-arch")
	for i, target := range append(emutarget.Names(), "gfx942:xnack+") {
		gpus := 1 + i%3
		o := job{program: tool, target: target, gpus: gpus}.run(t)
		if o.stdout != strings.Repeat(processorOf(target)+"\n", gpus) {
			t.Errorf("%d of %s: %v", gpus, target, o)
		}
	}
}

func TestToolsListTheGPUs(t *testing.T) {
	skipUnlessDefaultTarget(t)
	python, smi := testenv.Installed(t, "/usr/bin/python3"), testenv.Tool(t, "rocm-smi")
	enumerator := testenv.Tool(t, "rocm_agent_enumerator")
	native := strings.Fields("-### -c -x hip -nogpulib -nogpuinc --offload-arch=native /dev/null")
	for _, c := range []struct {
		command []string
		want    string
		status  int
	}{
		{append([]string{testenv.Tool(t, "clang-22")}, native...), `"-target-cpu" "gfx90a"`, 0},
		{[]string{testenv.Tool(t, "rocminfo")}, `(?s)(amdhsa--gfx90a.*){2}Done`, 0},
		{[]string{"env", "-u", "ROCM_TARGET_LST", python, enumerator}, `0\n(gfx90a\n){2}$`, 0},
		{[]string{python, smi}, `\n0 +N/A +N/A .*\n1 +N/A +N/A .*\n=`, 2}, // RSMI_STATUS_NOT_SUPPORTED
		{[]string{python, smi, "--showproductname"}, `GPU\[1].*Card series:\s+Doorbell software GPU\n`, 0},
		{[]string{python, smi, "--showmeminfo", "vram"}, `GPU\[1].*Total Memory \(B\): 3145728\n`, 0},
	} {
		j := job{program: c.command[0], args: c.command[1:], env: []string{"DOORBELL_MEMORY=3MiB"}, target: "gfx90a", gpus: 2}
		o := j.run(t)
		if o.state.ExitCode() != c.status || !regexp.MustCompile(c.want).MatchString(o.stdout+o.stderr) {
			t.Errorf("%s does not print %s: %v", c.command, c.want, o)
		}
	}
}

func TestSMIAgreesWithHSA(t *testing.T) {
	skipUnlessDefaultTarget(t)
	cc, include := testenv.Tool(t, "gcc"), testenv.Installed(t, "/usr/include/libdrm")
	object := compile(t, cc, "testdata/smi.c", "-c", "-I", include)
	smi7 := testenv.Installed(t, testenv.CachePath(t, "rocm-smi-7.2"+debianLibs))
	for release, library := range map[string][]string{
		"5.2": {"-lrocm_smi64"},
		"7.2": append([]string{smi7 + "/librocm_smi64.so.7", "-Wl,-rpath," + smi7}, hip7(t)[1:]...),
	} {
		t.Run(release, func(t *testing.T) {
			program := compile(t, cc, object, slices.Concat(library, []string{"-lhsa-runtime64", "-ldrm_amdgpu"})...)
			job{program: program, gpus: 2, env: []string{"DOORBELL_MEMORY=1GiB"}}.pass(t)
		})
	}
}

func TestShellSeesTheDriversFiles(t *testing.T) {
	skipUnlessDefaultTarget(t)
	const script = `
		test -c /dev/kfd && cat /sys/module/amdgpu/initstate
		realpath /sys/class/kfd/kfd/topology
		cat /sys/bus/pci/drivers/amdgpu/*:00.0/vendor
		ls -lR /sys/class/kfd/ /sys/devices/virtual/kfd >/dev/null
		find /sys/devices/virtual/kfd -name gpu_id | wc -l
		for file in /sys/module/amdgpu/initstate /sys/module/amdgpu/new; do
			(echo text >$file) 2>/dev/null || echo refused
		done
		cd /sys/class/kfd/kfd/topology/nodes && echo *`
	const want = "live\n/sys/devices/virtual/kfd/kfd/topology\n0x1002\n2\nrefused\nrefused\n0 1\n"
	if o := (job{program: "bash", args: []string{"-ec", script}}).run(t); o.stdout != want || o.stderr != "" {
		t.Errorf("%v\nwant\n%s", o, want)
	}
}

func TestOtherFilesAreUnchanged(t *testing.T) {
	skipUnlessDefaultTarget(t)
	const script = `
		exec 2>&1
		ls /sys/class /sys/devices /sys/bus/pci/devices /sys/class/pci_bus/. /dev/kfd0 /sys/class/drmx
		realpath /sys/bus/pci/devices/* /sys/class/pci_bus/* /sys/devices/pci*
		stat -c '%N %F %d %i' /dev/null /sys/bus/pci/devices/* /sys/devices/system/cpu /sys/devices/pci*/..
		cd "$(mktemp -d -p "$0")" && umask 027 && echo text >file && stat -c %a file && stty <file
		true`
	args := []string{"-c", script, t.TempDir()}
	want := testenv.Run(t, "", "bash", args...)
	if o := (job{program: "bash", args: args}).run(t); o.stdout != string(want) {
		t.Errorf("%v\nwant\n%s", o, want)
	}

	// A link to its own path stands for another vendor's card. The host has none of that name, so the link must not show.
	tree := t.TempDir()
	must.OK(t, os.MkdirAll(filepath.Join(tree, "dev/dri"), 0o755))
	must.OK(t, os.Symlink("/dev/dri/theirs", filepath.Join(tree, "dev/dri/theirs")))
	must.OK(t, os.Symlink("target", filepath.Join(tree, "dev/dri/ours")))
	args = []string{"DOORBELL_SYSFS=" + tree, "sh", "-c", "echo /dev/dri/*; readlink /dev/dri/*"}
	if o := (job{program: "env", args: args}).run(t); o.stdout != "/dev/dri/ours /dev/dri/theirs\ntarget\n" {
		t.Error(o)
	}
}
