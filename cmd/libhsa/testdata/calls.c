// Makes the call that each line of its input describes, and prints the result. Usage: calls CODE_OBJECT
//
// A line is a function and its arguments. Each is a number, or a word that value_of makes something new for. After
// "stale:" that is destroyed before the call, after "old:" it dates from an earlier hsa_init, and after "&" it is in an
// array of one. Without a runtime, every word is zero.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <hsa/hsa_ext_amd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { PAGE = 64 << 10, MOST_ARGUMENTS = 10 };

typedef uint64_t word;

static int file;
static word code, code_size;
static word *pages; // one to write, one to read, one to do neither, and one that is not mapped

static word call(const char *name, const word *a) {
  word (*function)(word, word, word, word, word, word, word, word, word, word) = dlsym(RTLD_DEFAULT, name);
  if (!function) printf("no function %s\n", name), exit(1);
  return function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9]);
}

static word made;

static word must(const char *name, const word *arguments) {
  uint32_t status = call(name, arguments);
  if (status > HSA_STATUS_INFO_BREAK) printf("in setting up, %s gave %#x\n", name, status), exit(1);
  return made;
}
#define MAKE(function, ...) must(#function, (word[MOST_ARGUMENTS]){__VA_ARGS__})
#define MADE (word)&made

static hsa_status_t keep_first(word item) { return made = item, HSA_STATUS_INFO_BREAK; }
static hsa_status_t keep_last(word item) { return made = item, HSA_STATUS_SUCCESS; }
static hsa_status_t do_nothing(void) { return HSA_STATUS_SUCCESS; }
static hsa_status_t allocate(size_t size, word data, void **to) { return *to = malloc(size), HSA_STATUS_SUCCESS; }

static word in_array(word item) {
  word *array = calloc(8, sizeof *array);
  return *array = item, (word)array;
}

static word copy_of(const word *words, size_t size) { return (word)memcpy(malloc(size), words, size); }
#define COPY_OF(...) copy_of((word[]){__VA_ARGS__}, sizeof(word[]){__VA_ARGS__})

static word value_of(const char *name);
#define THE(name) value_of(#name)

static word load(word executable) {
  return MAKE(hsa_executable_load_agent_code_object, executable, THE(gpu), THE(reader), 0, MADE);
}

// What the latest value goes with, and how that is destroyed.
static const char *destroyer;
static word owner;
#define OWNED(by, destroy) (owner = (by), destroyer = #destroy, owner)

static word value_of(const char *name) {
  if (*name >= '0' && *name <= '9') return strtoull(name, NULL, 0);
  if (*name == '&') return in_array(value_of(name + 1));
  if (strncmp(name, "stale:", 6) == 0) {
    word value = value_of(name + 6);
    if (strncmp(destroyer, "hsa_ext_", 8) == 0) return must(destroyer, (word[MOST_ARGUMENTS]){THE(gpu), owner}), value;
    return must(destroyer, (word[MOST_ARGUMENTS]){owner}), value;
  }
  if (strncmp(name, "old:", 4) == 0) {
    word value = value_of(name + 4);
    return MAKE(hsa_shut_down), MAKE(hsa_init), value;
  }
  word e;
#define IS(word, value) if (strcmp(name, #word) == 0) return (value);
  IS(out, (word)memset(pages, 0, PAGE))
  IS(readonly, (word)pages + PAGE) IS(forbidden, (word)pages + 2 * PAGE) IS(unmapped, (word)pages + 3 * PAGE)
  IS(callback, (word)do_nothing) IS(allocator, (word)allocate) IS(malloc, (word)malloc)
  IS(file, file) IS(new_file, memfd_create("calls", 0)) IS(bytes, code) IS(length, code_size)
  IS(kernel_name, (word) "store.kd") IS(isa_name, (word) "amdgcn-amd-amdhsa--gfx1030")

  IS(cpu, MAKE(hsa_iterate_agents, (word)keep_first))
  IS(gpu, MAKE(hsa_iterate_agents, (word)keep_last))
  IS(cache, MAKE(hsa_agent_iterate_caches, THE(gpu), (word)keep_first))
  IS(isa, MAKE(hsa_agent_iterate_isas, THE(gpu), (word)keep_first))
  IS(wavefront, MAKE(hsa_isa_iterate_wavefronts, THE(isa), (word)keep_first))
  IS(region, MAKE(hsa_agent_iterate_regions, THE(cpu), (word)keep_first))
  IS(pool, MAKE(hsa_amd_agent_iterate_memory_pools, THE(cpu), (word)keep_first))
  IS(memory, OWNED(MAKE(hsa_memory_allocate, THE(region), 64, MADE), hsa_memory_free))
  IS(watched, (e = THE(memory), MAKE(hsa_amd_register_deallocation_callback, e, THE(callback)), e))
  IS(box, (e = in_array(THE(memory)), ((word *)e)[1] = 8, e))
  IS(extent, (e = in_array(8 | 1ull << 32), ((word *)e)[1] = 1, e))
  // An image of 8 by 2 floats, with two levels for the functions that take those, and ways to get one wrong.
  IS(plane, COPY_OF(1, 8, 2, 0, 0, 15 | 1ull << 32, 2))
  IS(no_geometry, COPY_OF(8, 8, 2, 0, 0, 15 | 1ull << 32, 1)) IS(no_type, COPY_OF(1, 8, 2, 0, 0, 16, 1))
  IS(rgb_floats, COPY_OF(1, 8, 2, 0, 0, 15 | 6ull << 32, 1)) IS(no_width, COPY_OF(1, 0, 2, 0, 0, 15, 1))
  IS(too_high, COPY_OF(1, 8, 1ull << 32 | 2, 0, 0, 15, 1)) IS(too_deep, COPY_OF(1, 8, 2, 2, 0, 15, 1))
  IS(flat_plane, COPY_OF(1, 8, 2, 0, 0, 15, 1)) IS(too_many_levels, COPY_OF(1, 8, 2, 0, 0, 15, 5))
  IS(foreign, COPY_OF(0x100273bf00000001, 0, 0, 0, 0)) IS(tiled, COPY_OF(0x100273bf00000001, 0, 1ull << 52, 0, 0))
  IS(texels, MAKE(hsa_memory_allocate, THE(region), 4096, MADE))
  IS(corner, COPY_OF(0, 8ull << 32, 2)) IS(outside, COPY_OF(1, 8ull << 32, 2)) IS(wrapping, COPY_OF(~0u, 2ull << 32, 2))
  IS(image, OWNED(MAKE(hsa_ext_image_create_v2, THE(gpu), THE(plane), THE(texels), 3, MADE), hsa_ext_image_destroy))
  IS(sampler, OWNED(MAKE(hsa_ext_sampler_create, THE(gpu), THE(&0), MADE), hsa_ext_sampler_destroy))
  IS(signal, OWNED(MAKE(hsa_signal_create, 0, 0, 0, MADE), hsa_signal_destroy))
  IS(group, OWNED(MAKE(hsa_signal_group_create, 1, THE(&signal), 1, THE(&cpu), MADE), hsa_signal_group_destroy))
  IS(queue, OWNED(MAKE(hsa_queue_create, THE(gpu), 64, 0, 0, 0, 0, 0, MADE), hsa_queue_destroy))
  IS(counted_queue, MAKE(hsa_amd_counted_queue_acquire, THE(gpu), 0, 1, 0, 0, 0, MADE))
  IS(queue_request, COPY_OF(1, 4096, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0))
  IS(copy_op, COPY_OF(1, THE(signal), THE(memory), THE(cpu), THE(gpu), THE(memory), 8, 0, 0, 0, 0, 0, 0, 0, 0, 0))
  IS(soft_queue, OWNED(MAKE(hsa_soft_queue_create, THE(region), 4, 0, 2, THE(signal), MADE), hsa_queue_destroy))
  IS(reserved, MAKE(hsa_amd_vmem_address_reserve, MADE, 8192))
  IS(physical, OWNED(MAKE(hsa_amd_vmem_handle_create, THE(pool), 4096, 0, 0, MADE), hsa_amd_vmem_handle_release))
  IS(mapping, (e = THE(reserved), MAKE(hsa_amd_vmem_map, e, 4096, 0, THE(physical)), e))
  IS(access, COPY_OF(HSA_ACCESS_PERMISSION_RW, THE(gpu)))
  IS(exported, (uint32_t)MAKE(hsa_amd_vmem_export_shareable_handle, MADE, THE(physical)))
  IS(gpu_pool, MAKE(hsa_amd_agent_iterate_memory_pools, THE(gpu), (word)keep_first))
  IS(buffer, OWNED(MAKE(hsa_amd_memory_pool_allocate, THE(gpu_pool), 64, 0, MADE), hsa_memory_free))
  IS(shared_buffer, (e = in_array(0), MAKE(hsa_amd_ipc_memory_create, THE(buffer), 64, e), e))
  IS(attached, MAKE(hsa_amd_ipc_memory_attach, THE(shared_buffer), 64, 0, 0, MADE))
  IS(forged, (e = THE(shared_buffer), ((word *)e)[3] ^= 1, e))
  IS(ipc_signal, OWNED(MAKE(hsa_amd_signal_create, 0, 0, 0, HSA_AMD_SIGNAL_IPC, MADE), hsa_signal_destroy))
  IS(shared_signal, (e = in_array(0), MAKE(hsa_amd_ipc_signal_create, THE(ipc_signal), e), e))
  IS(reader, OWNED(MAKE(hsa_code_object_reader_create_from_file, file, MADE), hsa_code_object_reader_destroy))
  IS(code, OWNED(MAKE(hsa_code_object_deserialize, code, code_size, 0, MADE), hsa_code_object_destroy))
  IS(code_symbol, MAKE(hsa_code_object_get_symbol, THE(code), THE(kernel_name), MADE))
  IS(executable, OWNED(MAKE(hsa_executable_create_alt, 0, 0, 0, MADE), hsa_executable_destroy))
  IS(frozen, (e = THE(executable), MAKE(hsa_executable_freeze, e), e))
  IS(linked, (e = THE(executable), load(e), OWNED(e, hsa_executable_destroy)))
  IS(loaded_code, (e = THE(executable), load(e), OWNED(e, hsa_executable_destroy), made))
  IS(symbol, MAKE(hsa_executable_get_symbol_by_name, THE(linked), THE(kernel_name), THE(&gpu), MADE))
  IS(kernel, MAKE(hsa_executable_symbol_get_info, THE(symbol), HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, MADE))
  printf("no such word as %s\n", name), exit(1);
}

int main(int argc, char **argv) {
  setrlimit(RLIMIT_CORE, &(struct rlimit){0});
  setvbuf(stdout, NULL, _IOLBF, 0);
  file = open(argv[1], O_RDONLY);
  code_size = lseek(file, 0, SEEK_END);
  code = (word)mmap(NULL, code_size, PROT_READ, MAP_PRIVATE, file, 0);
  // Nothing else is put so low, so the hole stays one.
  pages = mmap((void *)0x20000000, 3 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
  mprotect(pages, 2 * PAGE, PROT_READ), mprotect(pages, PAGE, PROT_READ | PROT_WRITE);

  for (char line[256]; fgets(line, sizeof line, stdin);) {
    char *name = strtok(line, " \n"), *words[MOST_ARGUMENTS + 1];
    word arguments[MOST_ARGUMENTS] = {0};
    int count = 0;
    while ((words[count] = strtok(NULL, " \n"))) count++;
    for (int old = 1; old >= 0 && hsa_system_get_info(0, &made) == HSA_STATUS_SUCCESS; old--) {
      for (int i = 0; i < count; i++) {
        if (old == !!strstr(words[i], "old:")) arguments[i] = value_of(words[i]);
      }
    }
    uint32_t result = call(name, arguments);
    const char *text;
    // Before the first hsa_init, asking would load the library's core.
    if (result == HSA_STATUS_ERROR_NOT_INITIALIZED) {
      puts("NOT_INITIALIZED");
    } else if (result && hsa_status_string(result, &text) == HSA_STATUS_SUCCESS) {
      text = strstr(text, "STATUS_") + strlen("STATUS_");
      if (strncmp(text, "ERROR_", 6) == 0) text += 6;
      printf("%.*s\n", (int)strcspn(text, ":"), text);
    } else {
      printf("%d\n", result);
    }
  }
}
