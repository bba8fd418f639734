// Prints which of its code objects ran, and on what.
#include <hip/hip_runtime.h>

#include <cstdio>

struct Text {
  char characters[64];
};

__global__ void identify(Text *code, int *lanes) {
#ifdef __HIP_DEVICE_COMPILE__
  *code = {__amdgcn_target_id__};
  *lanes = __builtin_popcountll(__builtin_amdgcn_ballot_w64(true));
#endif
}

int main() {
  Text *code;
  int *lanes;
  hipDeviceProp_t device;
  if (hipGetDeviceProperties(&device, 0) || hipHostMalloc(&code, sizeof *code) || hipHostMalloc(&lanes, sizeof *lanes))
    return 1;
  identify<<<1, 64>>>(code, lanes);
  if (hipGetLastError() || hipDeviceSynchronize() || *lanes != device.warpSize) return 1;
  std::printf("%s on %s, with waves of %d\n", code->characters, device.gcnArchName, *lanes);
}
