// What the kernel driver answers at the time of asking: how much memory is in use, and the queries that libdrm and the
// SMI libraries make of a render node. The layouts are those of Linux's drm.h and amdgpu_drm.h.
#include "front.h"
#include "sysfs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// A render node in the tree is a file with this in it.
struct card {
  uint64_t unique_id, memory, clock_khz;
  uint32_t chip_id, compute_units, wave_size, integrated;
};

static _Bool read_card(int file, struct card *c) {
  char text[256] = "";
  struct stat status;
  return fstat(file, &status) == 0 && S_ISREG(status.st_mode) && pread(file, text, sizeof text - 1, 0) > 0 &&
         sscanf(text,
                "doorbell render node unique_id %" SCNu64 " memory %" SCNu64 " clock_khz %" SCNu64
                " chip_id %u compute_units %u wave_size %u integrated %u",
                &c->unique_id, &c->memory, &c->clock_khz, &c->chip_id, &c->compute_units, &c->wave_size,
                &c->integrated) == 7;
}

uint32_t hsa_iterate_agents(uint64_t callback, uint64_t data);
uint32_t hsa_agent_get_info(uint64_t agent, uint64_t attribute, uint64_t value);

struct search {
  char uuid[24];
  uint64_t available;
};

static uint32_t ask_agent(uint64_t agent, struct search *search) {
  enum { UUID = 0xA011, MEMORY_AVAIL = 0xA015 };
  char uuid[sizeof search->uuid];
  if (hsa_agent_get_info(agent, UUID, (uint64_t)uuid) == 0 && strcmp(uuid, search->uuid) == 0)
    hsa_agent_get_info(agent, MEMORY_AVAIL, (uint64_t)&search->available);
  return 0;
}

// Each process has a GPU's memory to itself, so only this one's use counts.
static uint64_t memory_used(uint64_t unique_id, uint64_t total) {
  struct search search = {.available = total};
  snprintf(search.uuid, sizeof search.uuid, "GPU-%016" PRIx64, unique_id);
  if (running_core()) hsa_iterate_agents((uint64_t)ask_agent, (uint64_t)&search);
  return search.available < total ? total - search.available : 0;
}

// Reads a number from another file of the directory that holds path, whose name starts at name.
static uint64_t read_sibling(char *path, char *name, const char *sibling, const char *format) {
  uint64_t number = 0;
  strcpy(name, sibling);
  FILE *file = fopen(path, "re");
  if (!file) return 0;
  if (fscanf(file, format, &number) != 1) number = 0;
  fclose(file);
  return number;
}

int open_current(char path[PATH_MAX]) {
  char *name = strrchr(path, '/') + 1, kept[sizeof "mem_info_vis_vram_used"];
  if (strcmp(name, "mem_info_vram_used") != 0 && strcmp(name, "mem_info_vis_vram_used") != 0) return -1;
  if (name + sizeof kept > path + PATH_MAX || !running_core()) return -1;
  strcpy(kept, name);
  uint64_t unique_id = read_sibling(path, name, "unique_id", "%" SCNx64);
  uint64_t total = read_sibling(path, name, "mem_info_vram_total", "%" SCNu64);
  strcpy(name, kept);
  int file = total ? memfd_create(kept, MFD_CLOEXEC) : -1;
  if (file < 0) return -1;
  dprintf(file, "%" PRIu64 "\n", memory_used(unique_id, total));
  snprintf(path, PATH_MAX, "/proc/self/fd/%d", file);
  return file;
}

struct drm_version {
  int major, minor, patch;
  struct {
    size_t length;
    char *text;
  } strings[3];
};

struct drm_client {
  int index, authenticated;
  unsigned long pid, uid, magic, ioctls;
};

struct amdgpu_info {
  void *result;
  uint32_t size, query;
};

struct amdgpu_device {
  uint32_t device_id, revisions[3], family, shader_engines, arrays_per_engine, counter_khz;
  uint64_t engine_khz, memory_khz;
  uint32_t compute_units, unit_masks[17], render_backends[4];
  uint64_t flags, address_start, address_end;
  uint32_t address_alignment, others[19], wave_size, registers, units_per_array;
};

static int answer_version(struct drm_version *version) {
  static const char *const strings[] = {"amdgpu", "0", "Doorbell software GPU"};
  version->major = 3, version->minor = 0, version->patch = 0; // libdrm takes no other major version
  for (int i = 0; i < 3; i++) {
    size_t length = strlen(strings[i]), room = version->strings[i].length;
    if (version->strings[i].text) memcpy(version->strings[i].text, strings[i], length < room ? length : room);
    version->strings[i].length = length;
  }
  return 0;
}

// Any other query, such as for a sensor, gets the error with which the driver refuses one that it does not know.
static int answer_info(const struct card *card, const struct amdgpu_info *info) {
  enum { ACCEL_WORKING = 0, VRAM_USAGE = 0x10, VRAM_GTT = 0x14, REGISTER, DEVICE, VISIBLE_USAGE, MEMORY = 0x19 };
  union {
    struct amdgpu_device device;
    uint64_t words[8];
  } answer;
  memset(&answer, 0, sizeof answer);
  switch (info->query) {
    case ACCEL_WORKING:
      answer.words[0] = 1;
      break;
    case REGISTER: // libdrm needs those of the graphics pipeline to be readable
      break;
    case VRAM_USAGE:
    case VISIBLE_USAGE:
      answer.words[0] = memory_used(card->unique_id, card->memory);
      break;
    case VRAM_GTT:
      answer.words[0] = answer.words[1] = card->memory;
      break;
    case MEMORY: // for all memory and for the visible: the size, the usable size, the use and the largest allocation
      for (int i = 0; i < 8; i++) answer.words[i] = card->memory;
      answer.words[2] = answer.words[6] = memory_used(card->unique_id, card->memory);
      break;
    case DEVICE:
      answer.device = (struct amdgpu_device){
          .device_id = card->chip_id, .shader_engines = 1, .arrays_per_engine = 1, .engine_khz = card->clock_khz,
          .compute_units = card->compute_units, .units_per_array = card->compute_units, .wave_size = card->wave_size,
          .flags = card->integrated, .address_alignment = getpagesize()};
      break;
    default:
      return EINVAL;
  }
  if (!info->result || !info->size) return EINVAL;
  memset(info->result, 0, info->size);
  memcpy(info->result, &answer, info->size < sizeof answer ? info->size : sizeof answer);
  return 0;
}

int answer_ioctl(int file, unsigned long request, void *argument) {
  enum { VERSION = 0, GET_CLIENT = 5, AMDGPU_INFO = 0x45 };
  struct card card;
  if (_IOC_TYPE(request) != 'd' || !has_tree() || !read_card(file, &card)) return ENOTTY;
  if (!argument) return EFAULT;
  size_t size = _IOC_SIZE(request);
  if (_IOC_NR(request) == VERSION && size == sizeof(struct drm_version)) return answer_version(argument);
  if (_IOC_NR(request) == AMDGPU_INFO && size >= sizeof(struct amdgpu_info)) return answer_info(&card, argument);
  if (_IOC_NR(request) != GET_CLIENT || size != sizeof(struct drm_client)) return EINVAL;
  *(struct drm_client *)argument = (struct drm_client){.pid = getpid(), .uid = getuid()};
  return 0;
}
