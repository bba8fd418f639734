// What HIP does without the HSA runtime, and the core must know of. These functions take the place of the C library's in
// HIP's own table of imports, so no other code is affected.
#include "front.h"

#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// HIP waits for an interprocess event by polling memory, and shows that only by its sleeps.
static uint64_t sleeps;

uint64_t hip_sleeps(void) { return __atomic_load_n(&sleeps, __ATOMIC_RELAXED); }

static int count_sleep(const struct timespec *duration, struct timespec *left) {
  __atomic_fetch_add(&sleeps, 1, __ATOMIC_RELAXED);
  return nanosleep(duration, left);
}

// HIP 6 maps managed memory itself. It gets the core's instead, as HIP 7 does, which has guard regions and is known to be
// freed.
static void *map_managed(void *hint, size_t size, int protection, int flags, int file, off_t offset) {
  if (hint || protection != (PROT_READ | PROT_WRITE) || flags != (MAP_PRIVATE | MAP_NORESERVE | MAP_ANONYMOUS) ||
      !running_core()) {
    return mmap(hint, size, protection, flags, file, offset);
  }
  void *memory;
  uint64_t args[] = {(uint64_t)&memory, size, 0, RESERVE_UNREGISTERED};
  return call_core("hsa_amd_vmem_address_reserve", args) == 0 ? memory : MAP_FAILED;
}

static int unmap_managed(void *memory, size_t size) {
  uint64_t args[] = {(uint64_t)memory, size};
  return running_core() && call_core("hsa_amd_vmem_address_free", args) == 0 ? 0 : munmap(memory, size);
}

static const struct {
  const char *library, *name;
  void *function;
} replacements[] = {
    {"libamdhip64.so", "nanosleep", count_sleep},
    {"libamdhip64.so.6", "mmap", map_managed},
    {"libamdhip64.so.6", "munmap", unmap_managed},
};

static const ElfW(Phdr) *header_of(const struct dl_phdr_info *file, ElfW(Word) type) {
  for (const ElfW(Phdr) *p = file->dlpi_phdr; p < file->dlpi_phdr + file->dlpi_phnum; p++) {
    if (p->p_type == type) return p;
  }
  return NULL;
}

// The dynamic linker has made read-only the whole pages of the RELRO segment.
static void set_import(const struct dl_phdr_info *file, uint64_t offset, void *function) {
  const ElfW(Phdr) *relro = header_of(file, PT_GNU_RELRO);
  uint64_t size = getpagesize(), page = offset & -size;
  _Bool sealed = relro && offset >= relro->p_vaddr && page + size <= relro->p_vaddr + relro->p_memsz;
  if (sealed && mprotect((void *)(file->dlpi_addr + page), size, PROT_READ | PROT_WRITE) != 0) return;
  __atomic_store_n((void **)(file->dlpi_addr + offset), function, __ATOMIC_RELAXED);
  if (sealed) mprotect((void *)(file->dlpi_addr + page), size, PROT_READ);
}

static void replace_in(const struct dl_phdr_info *file, const uint64_t *tags, const ElfW(Rela) *table, size_t size) {
  const char *names = (const char *)tags[DT_STRTAB], *soname = names + tags[DT_SONAME];
  const ElfW(Sym) *symbols = (const void *)tags[DT_SYMTAB];
  for (const ElfW(Rela) *import = table; import < table + size / sizeof *import; import++) {
    const char *name = names + symbols[ELF64_R_SYM(import->r_info)].st_name;
    for (size_t i = 0; i < sizeof replacements / sizeof *replacements; i++) {
      if (strcmp(name, replacements[i].name) == 0 && strstr(soname, replacements[i].library)) {
        set_import(file, import->r_offset, replacements[i].function);
      }
    }
  }
}

static int replace_imports(struct dl_phdr_info *file, size_t size, void *unused) {
  (void)size, (void)unused;
  const ElfW(Phdr) *dynamic = header_of(file, PT_DYNAMIC);
  if (!dynamic || !strstr(file->dlpi_name, "/libamdhip64")) return 0;
  uint64_t tags[DT_NUM] = {0}; // The dynamic linker has made their addresses absolute.
  for (const ElfW(Dyn) *d = (void *)(file->dlpi_addr + dynamic->p_vaddr); d->d_tag != DT_NULL; d++) {
    if ((uint64_t)d->d_tag < DT_NUM) tags[d->d_tag] = d->d_un.d_val;
  }
  replace_in(file, tags, (const void *)tags[DT_JMPREL], tags[DT_PLTRELSZ]);
  replace_in(file, tags, (const void *)tags[DT_RELA], tags[DT_RELASZ]); // for a build with -fno-plt
  return 0;
}

void follow_hip(void) { dl_iterate_phdr(replace_imports, NULL); }
