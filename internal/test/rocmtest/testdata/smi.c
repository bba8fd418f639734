// ROCm SMI and libdrm must describe the GPUs that HSA has, and no sensors.
#include <amdgpu.h>
#include <amdgpu_drm.h>
#include <fcntl.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <rocm_smi/rocm_smi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (printf("line %d: %s\n", __LINE__, #condition), exit(1)))

enum { GPUS = 2, ALLOCATED = 3 << 20 };

static hsa_agent_t gpus[GPUS];
static int found;

static hsa_status_t add_gpu(hsa_agent_t agent, void *unused) {
  hsa_device_type_t type;
  REQUIRE(!hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
  if (type == HSA_DEVICE_TYPE_GPU && found++ < GPUS) gpus[found - 1] = agent;
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t first_pool(hsa_amd_memory_pool_t pool, void *result) {
  *(hsa_amd_memory_pool_t *)result = pool;
  return HSA_STATUS_INFO_BREAK;
}

static uint32_t attribute(int gpu, int name) {
  uint32_t value;
  REQUIRE(!hsa_agent_get_info(gpus[gpu], name, &value));
  return value;
}

static uint64_t used(int gpu) {
  uint64_t bytes;
  REQUIRE(!rsmi_dev_memory_usage_get(gpu, RSMI_MEM_TYPE_VRAM, &bytes));
  return bytes;
}

static void check_identity(int gpu) {
  uint64_t address, id;
  uint16_t chip;
  char uuid[24], want[24];
  REQUIRE(!rsmi_dev_pci_id_get(gpu, &address) && (uint32_t)address == attribute(gpu, HSA_AMD_AGENT_INFO_BDFID));
  REQUIRE(address >> 32 == attribute(gpu, HSA_AMD_AGENT_INFO_DOMAIN));
  REQUIRE(!rsmi_dev_id_get(gpu, &chip) && chip == attribute(gpu, HSA_AMD_AGENT_INFO_CHIP_ID));
  REQUIRE(!rsmi_dev_unique_id_get(gpu, &id) && !hsa_agent_get_info(gpus[gpu], (int)HSA_AMD_AGENT_INFO_UUID, uuid));
  snprintf(want, sizeof want, "GPU-%016lx", id);
  REQUIRE(strcmp(uuid, want) == 0);

  // As RCCL finds the device.
  char path[80], device[40];
  snprintf(device, sizeof device, "%04lx:%02lx:00.0", address >> 32, address >> 8 & 0xff);
  snprintf(path, sizeof path, "/sys/class/pci_bus/%.7s/../../%s", device, device);
  char *real = realpath(path, NULL);
  REQUIRE(real && strncmp(real, "/sys/devices/pci", 16) == 0 && strstr(real, device) && access(real, F_OK) == 0);
}

static void check_sensors(int gpu) {
  int64_t value;
  uint32_t busy;
  REQUIRE(rsmi_dev_temp_metric_get(gpu, RSMI_TEMP_TYPE_EDGE, RSMI_TEMP_CURRENT, &value) == RSMI_STATUS_NOT_SUPPORTED);
  REQUIRE(rsmi_dev_power_ave_get(gpu, 0, (uint64_t *)&value) == RSMI_STATUS_NOT_SUPPORTED);
  REQUIRE(rsmi_dev_fan_rpms_get(gpu, 0, &value) == RSMI_STATUS_NOT_SUPPORTED);
  REQUIRE(rsmi_dev_busy_percent_get(gpu, &busy) == RSMI_STATUS_NOT_SUPPORTED);
}

static void check_render_node(int gpu, uint64_t size) {
  uint32_t minor, version[2];
  char path[40];
  REQUIRE(!rsmi_dev_drm_render_minor_get(gpu, &minor));
  snprintf(path, sizeof path, "/dev/dri/renderD%u", minor);
  int file = open(path, O_RDWR);
  amdgpu_device_handle device;
  REQUIRE(file >= 0 && !amdgpu_device_initialize(file, &version[0], &version[1], &device));

  struct drm_amdgpu_info_device info;
  REQUIRE(!amdgpu_query_info(device, AMDGPU_INFO_DEV_INFO, sizeof info, &info));
  REQUIRE(info.device_id == attribute(gpu, HSA_AMD_AGENT_INFO_CHIP_ID));
  REQUIRE(info.cu_active_number == attribute(gpu, HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT));
  REQUIRE(info.num_cu_per_sh == info.cu_active_number);
  REQUIRE(info.wave_front_size == attribute(gpu, HSA_AGENT_INFO_WAVEFRONT_SIZE));
  REQUIRE(info.max_engine_clock == 1000 * attribute(gpu, HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY));
  struct amdgpu_heap_info heap;
  REQUIRE(!amdgpu_query_heap_info(device, AMDGPU_GEM_DOMAIN_VRAM, 0, &heap));
  REQUIRE(heap.heap_size == size && heap.heap_usage == used(gpu));
  REQUIRE(amdgpu_query_sensor_info(device, AMDGPU_INFO_SENSOR_GPU_TEMP, sizeof minor, &minor) != 0);
  REQUIRE(!amdgpu_device_deinitialize(device) && !close(file));
}

// The libraries' locks must not outlive the process.
static void check_locks(void) {
  char line[512];
  FILE *maps = fopen("/proc/self/maps", "r");
  while (fgets(line, sizeof line, maps)) REQUIRE(!strstr(line, "/dev/shm/"));
}

int main(void) {
  uint32_t count;
  REQUIRE(!rsmi_init(0) && !rsmi_num_monitor_devices(&count) && count == GPUS);
  REQUIRE(used(0) == 0);
  REQUIRE(!hsa_init() && !hsa_iterate_agents(add_gpu, NULL) && found == GPUS);
  for (int gpu = 0; gpu < GPUS; gpu++) {
    check_identity(gpu);
    check_sensors(gpu);

    hsa_amd_memory_pool_t pool;
    uint64_t size, total, before = used(gpu);
    void *buffer;
    hsa_amd_agent_iterate_memory_pools(gpus[gpu], first_pool, &pool);
    REQUIRE(!hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_SIZE, &size));
    REQUIRE(!rsmi_dev_memory_total_get(gpu, RSMI_MEM_TYPE_VRAM, &total) && total == size);
    REQUIRE(!hsa_amd_memory_pool_allocate(pool, ALLOCATED, 0, &buffer));
    REQUIRE(used(gpu) == before + ALLOCATED && used(1 - gpu) == before);
    check_render_node(gpu, size);
    REQUIRE(!hsa_amd_memory_pool_free(buffer) && used(gpu) == before);
  }

  uint64_t hops;
  RSMI_IO_LINK_TYPE type;
  bool accessible;
  REQUIRE(!rsmi_topo_get_link_type(0, 1, &hops, &type) && type == RSMI_IOLINK_TYPE_PCIEXPRESS);
  REQUIRE(!rsmi_is_P2P_accessible(1, 0, &accessible) && accessible);
  check_locks();
  REQUIRE(!hsa_shut_down() && used(0) == 0 && !rsmi_shut_down());
  puts("PASS");
}
