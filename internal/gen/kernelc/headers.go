package kernelc

import (
	"embed"
	"os"
	"path/filepath"
	"strings"
)

//go:embed include
var headers embed.FS

// prelude is included ahead of every source, as nvcc does with cuda_runtime.h.
const prelude = "doorbell.h"

// aliases lists, for a built-in header, the names under which programs ask for it.
var aliases = map[string]string{
	prelude: `cuda.h cuda_runtime.h cuda_runtime_api.h cuda_profiler_api.h device_launch_parameters.h device_functions.h
		device_atomic_functions.h math_functions.h vector_types.h vector_functions.h builtin_types.h driver_types.h
		hip/hip_runtime_api.h hip/device_functions.h hip/math_functions.h hip/hip_vector_types.h
		math.h stdio.h stdlib.h string.h time.h inttypes.h memory.h sys/types.h new
		cfloat cinttypes climits cmath cstddef cstdint cstdio cstdlib cstring ctime
		cuda/std/cfloat cuda/std/climits cuda/std/cmath cuda/std/cstddef cuda/std/cstdint` +
		// Of these only host code has need, and what it misses in them is left out with it.
		` ctype.h errno.h fcntl.h getopt.h malloc.h omp.h pthread.h strings.h sys/stat.h sys/time.h unistd.h
		complex.h fenv.h locale.h setjmp.h signal.h uchar.h wchar.h wctype.h
		cctype cerrno cfenv clocale csetjmp csignal cstdarg cuchar cwchar cwctype`,
	"doorbell/std.h": `algorithm array bit concepts limits type_traits utility
		cuda/std/array cuda/std/bit cuda/std/limits cuda/std/type_traits cuda/std/utility`,
	"doorbell/host.h": `any atomic barrier bitset charconv chrono codecvt compare complex condition_variable
		coroutine deque exception execution filesystem format forward_list fstream functional future
		initializer_list iomanip ios iosfwd iostream istream iterator latch list locale map memory
		memory_resource mutex numbers numeric optional ostream queue random ranges ratio regex scoped_allocator
		semaphore set shared_mutex source_location span sstream stack stdexcept stop_token streambuf string
		string_view syncstream system_error thread tuple typeindex typeinfo unordered_map unordered_set valarray
		variant vector version`,
	"cooperative_groups.h": "cooperative_groups/reduce.h cooperative_groups/scan.h hip/hip_cooperative_groups.h",
}

func includeDir(work string) string { return filepath.Join(work, "include") }

// definesHeader holds the user's macros. They come after the prelude, where names such as N and T would do harm.
const definesHeader = "command line"

// writeHeaders fills includeDir(work).
func writeHeaders(work string, defines []string) error {
	if err := os.CopyFS(work, headers); err != nil {
		return err
	}
	var text strings.Builder
	for _, define := range defines {
		name, value, ok := strings.Cut(define, "=")
		if !ok {
			value = "1"
		}
		value, _, _ = strings.Cut(value, "\n")
		text.WriteString("#define " + name + " " + value + "\n\n")
	}
	text.WriteString("#include <assert.h>\n#include <doorbell/heap_storage.h>\n")
	if err := os.WriteFile(filepath.Join(includeDir(work), definesHeader), []byte(text.String()), 0o600); err != nil {
		return err
	}
	for header, names := range aliases {
		for name := range strings.FieldsSeq(names) {
			path := filepath.Join(includeDir(work), name)
			if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
				return err
			}
			if err := os.WriteFile(path, []byte("#include <"+header+">\n"), 0o600); err != nil {
				return err
			}
		}
	}
	return nil
}
