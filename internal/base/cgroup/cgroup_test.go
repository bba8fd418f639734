package cgroup

import (
	"testing"
	"testing/fstest"
)

func TestLimits(t *testing.T) {
	const (
		v2Mount  = "30 23 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
		v1Mounts = "31 30 0:27 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n" +
			"32 30 0:28 / /cg/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n" +
			"33 30 0:29 / /cg/memory rw - cgroup cgroup rw,memory\n"
		v1Unlimited = "9223372036854771712\n"
	)
	for name, c := range map[string]struct {
		groups, mounts string
		files          map[string]string
		memory         uint64
		cores          int
	}{
		"not Linux": {},
		"v2 without limits": {"0::/a\n", v2Mount, map[string]string{
			"sys/fs/cgroup/a/memory.max": "max\n", "sys/fs/cgroup/a/cpu.max": "max 100000\n",
		}, 0, 0},
		"v2 in a namespace": {"0::/\n", v2Mount, map[string]string{
			"sys/fs/cgroup/memory.max": "536870912\n", "sys/fs/cgroup/cpu.max": "50000 100000\n",
		}, 512 << 20, 1},
		"v2 nested": {"0::/pods/pod:1/app\n", v2Mount, map[string]string{
			"sys/fs/cgroup/pods/memory.max": "3000\n", "sys/fs/cgroup/pods/cpu.max": "250000 100000\n",
			"sys/fs/cgroup/pods/pod:1/memory.max": "2000\n", "sys/fs/cgroup/pods/pod:1/cpu.max": "max 100000\n",
			"sys/fs/cgroup/pods/pod:1/app/memory.max": "max\n", "sys/fs/cgroup/pods/pod:1/app/cpu.max": "8000 1000\n",
			"sys/fs/cgroup/pods/other/memory.max": "1\n",
		}, 2000, 3},
		"v2 outside the namespace": {"0::/../other\n", v2Mount, map[string]string{
			"sys/fs/cgroup/memory.max": "1000\n", "sys/fs/other/memory.max": "1000\n",
		}, 0, 0},
		"v1 without limits": {"4:memory:/\n2:cpu,cpuacct:/\n", v1Mounts, map[string]string{
			"cg/memory/memory.limit_in_bytes": v1Unlimited,
			"cg/cpu,cpuacct/cpu.cfs_quota_us": "-1\n", "cg/cpu,cpuacct/cpu.cfs_period_us": "100000\n",
		}, 0, 0},
		"v1 and v2": {"4:memory:/a/b\n3:cpuset:/x\n2:cpu,cpuacct:/c/d\n0::/\n", v1Mounts + v2Mount, map[string]string{
			"cg/memory/a/memory.limit_in_bytes": "4096\n", "cg/memory/a/b/memory.limit_in_bytes": v1Unlimited,
			"cg/cpu,cpuacct/c/cpu.cfs_quota_us": "400000\n", "cg/cpu,cpuacct/c/cpu.cfs_period_us": "100000\n",
			"cg/cpuset/c/cpu.cfs_quota_us": "1\n", "cg/cpuset/c/cpu.cfs_period_us": "1\n",
		}, 4096, 4},
		"v1 with a hidden parent": {
			"4:memory:/my pod/app\n", `33 30 0:29 /my\040pod/app /cg/a\040b rw - cgroup cgroup rw,memory` + "\n",
			map[string]string{
				"cg/a b/memory.limit_in_bytes": v1Unlimited,
				"cg/a b/memory.stat":           "cache 0\nhierarchical_memory_limit 8192\nhierarchical_memsw_limit 1\n",
			}, 8192, 0,
		},
		"v1 mounted for another group": {
			"4:memory:/docker/abc\n", "33 30 0:29 /docker/ab /cg rw - cgroup cgroup rw,memory\n",
			map[string]string{"cg/memory.limit_in_bytes": "4096\n"}, 0, 0,
		},
		"damaged": {"junk\n0::/\n", "junk - \n" + v2Mount, map[string]string{
			"sys/fs/cgroup/memory.max": "12 MB", "sys/fs/cgroup/cpu.max": "1000 0\n",
		}, 0, 0},
	} {
		root := fstest.MapFS{"proc/self/cgroup": {Data: []byte(c.groups)}, "proc/self/mountinfo": {Data: []byte(c.mounts)}}
		for path, text := range c.files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if bytes, count := memory(root), cores(root); bytes != c.memory || count != c.cores {
			t.Errorf("%s: got %d bytes and %d cores, want %d and %d", name, bytes, count, c.memory, c.cores)
		}
	}
}
