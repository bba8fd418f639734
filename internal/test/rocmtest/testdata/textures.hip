// Arrays, textures and surfaces, against the rules of CUDA's programming guide worked out on the host.
#include <algorithm>
#include <cmath>
#include <dlfcn.h>

#include "hip.h"

// HIP's headers refuse device code for images where the processor has none.
#if defined(__gfx942__) || defined(__gfx950__)
#define WITH_IMAGES(...)
#else
#define WITH_IMAGES(...) __VA_ARGS__
#endif

constexpr int width = 13, height = 6, depth = 5;

hipDeviceProp_t gpu;

bool gpuIs(const char *prefix) { return std::strstr(gpu.gcnArchName, prefix); }

template <class T> struct Array : Owned<hipArray_t, hipFreeArray> {
  const hipExtent size;

  // Axes that it lacks have a size of 0.
  Array(hipExtent extent, std::vector<T> texels)
      : size{extent.width, std::max<size_t>(extent.height, 1), std::max<size_t>(extent.depth, 1)} {
    hipChannelFormatDesc format = hipCreateChannelDesc<T>();
    HIP(hipMalloc3DArray(&handle, &format, extent, hipArrayDefault));
    copy(texels, hipMemcpyHostToDevice);
  }
  std::vector<T> read() {
    std::vector<T> texels(size.width * size.height * size.depth);
    return copy(texels, hipMemcpyDeviceToHost), texels;
  }
  hipResourceDesc resource() const {
    hipResourceDesc r{hipResourceTypeArray};
    return r.res.array.array = handle, r;
  }

private:
  void copy(std::vector<T> &texels, hipMemcpyKind kind) {
    hipMemcpy3DParms p{};
    (kind == hipMemcpyHostToDevice ? p.dstArray : p.srcArray) = handle;
    (kind == hipMemcpyHostToDevice ? p.srcPtr : p.dstPtr) =
        make_hipPitchedPtr(texels.data(), size.width * sizeof(T), size.width, size.height);
    p.extent = size, p.kind = kind;
    HIP(hipMemcpy3D(&p));
  }
};

struct Texture : Owned<hipTextureObject_t, hipDestroyTextureObject> {
  Texture(hipResourceDesc resource, hipTextureDesc how) {
    HIP(hipCreateTextureObject(&handle, &resource, &how, nullptr));
  }
};

std::vector<float> smallFloats(size_t n) {
  auto bytes = randomIntegers<unsigned char>(n);
  return {bytes.begin(), bytes.end()};
}

template <class T> void roundTrip(hipExtent size) {
  auto texels = randomIntegers<T>(size.width * std::max<size_t>(size.height, 1) * std::max<size_t>(size.depth, 1));
  CHECK_EQUAL(Array<T>(size, texels).read(), texels);
}

void arrays() {
  roundTrip<unsigned char>({300, 0, 0});
  roundTrip<short>({width, height, 0});
  roundTrip<unsigned>({70, height, depth});
}

__global__ void sample(hipTextureObject_t t, int axes, const float *at, float *out) {
  const float *p = at + 3 * globalIndex();
  WITH_IMAGES(out[globalIndex()] = axes == 1   ? tex1D<float>(t, p[0])
                                   : axes == 2 ? tex2D<float>(t, p[0], p[1])
                                               : tex3D<float>(t, p[0], p[1], p[2]);)
}

// Returns -1 for the border.
int address(int i, int n, hipTextureAddressMode mode) {
  int twice = (i % (2 * n) + 2 * n) % (2 * n);
  if (mode == hipAddressModeWrap) return twice % n;
  if (mode == hipAddressModeMirror) return twice < n ? twice : 2 * n - 1 - twice;
  return mode == hipAddressModeClamp ? std::clamp(i, 0, n - 1) : i >= 0 && i < n ? i : -1;
}

// The coordinates count texels.
float model(const std::vector<float> &texels, int axes, const double *at, const hipTextureDesc &how) {
  const int size[] = {width, height, depth}, linear = how.filterMode == hipFilterModeLinear;
  double sum = 0;
  for (int corner = 0; corner < 1 << axes * linear; corner++) {
    double weight = 1;
    int index = 0;
    for (int axis = axes - 1; axis >= 0; axis--) {
      double x = at[axis] - 0.5 * linear, fraction = linear * (x - std::floor(x));
      int upper = corner >> axis & 1, i = address(int(std::floor(x)) + upper, size[axis], how.addressMode[axis]);
      weight *= i < 0 ? 0 : upper ? fraction : 1 - fraction;
      index = index * size[axis] + std::max(i, 0);
    }
    sum += weight * texels[index];
  }
  return sum;
}

void checkSampling(hipResourceDesc resource, int axes, const std::vector<float> &texels) {
  const int size[] = {width, height, depth};
  auto random = randomIntegers<unsigned>(3 * blockSize);
  // Odd multiples of 1/64 are not on a texel's edge, and need no rounding to be weights.
  auto places = tabulate<double>(random.size(), [&](size_t i) {
    return (random[i] % (4 * 64 * size[i % 3]) | 1) / 64.0 - 1.5 * size[i % 3];
  });
  for (auto mode : {hipAddressModeWrap, hipAddressModeClamp, hipAddressModeMirror, hipAddressModeBorder})
    for (auto filter : {hipFilterModePoint, hipFilterModeLinear})
      for (int normalized = mode == hipAddressModeWrap || mode == hipAddressModeMirror; normalized < 2; normalized++) {
        if (axes == 3 && filter == hipFilterModeLinear && gpuIs("gfx90a")) continue; // HIP refuses it
        hipTextureDesc how{{mode, mode, mode}, filter};
        how.normalizedCoords = normalized;
        Texture texture(resource, how);
        DeviceArray<float> out(blockSize),
            at(tabulate<float>(places.size(), [&](size_t i) { return places[i] / (normalized ? size[i % 3] : 1); }));
        sample<<<1, blockSize>>>(texture, axes, at, out);
        CHECK_EQUAL(out.read(),
                    tabulate<float>(blockSize, [&](size_t i) { return model(texels, axes, &places[3 * i], how); }));
      }
}

void sampling() {
  for (int axes = 1; axes <= 3; axes++) {
    auto texels = smallFloats(width * height * depth);
    Array<float> array({width, axes > 1 ? height : 0u, axes > 2 ? depth : 0u}, texels);
    checkSampling(array.resource(), axes, texels);
  }
}

void pitchedTexture() {
  auto texels = smallFloats(width * height);
  hipResourceDesc r{hipResourceTypePitch2D};
  auto &rows = r.res.pitch2D = {nullptr, hipCreateChannelDesc<float>(), width, height};
  HIP(hipMallocPitch(&rows.devPtr, &rows.pitchInBytes, 600, height)); // more than the width needs
  HIP(hipMemcpy2D(rows.devPtr, rows.pitchInBytes, texels.data(), 4 * width, 4 * width, height, hipMemcpyHostToDevice));
  checkSampling(r, 2, texels);
  HIP(hipFree(rows.devPtr));
}

__global__ void fetch(hipTextureObject_t t, float4 *out) {
  WITH_IMAGES(out[globalIndex()] = tex1Dfetch<float4>(t, globalIndex());)
}

void linearMemory() {
  auto bytes = randomIntegers<unsigned char>(4 * 200);
  DeviceArray<unsigned char> texels(bytes);
  DeviceArray<float> out(4 * blockSize);
  hipResourceDesc r{hipResourceTypeLinear};
  r.res.linear = {texels.get(), hipCreateChannelDesc(8, 8, 8, 8, hipChannelFormatKindUnsigned), bytes.size()};
  hipTextureDesc how{};
  how.readMode = hipReadModeNormalizedFloat;
  Texture texture(r, how);
  fetch<<<1, blockSize>>>(texture, reinterpret_cast<float4 *>(out.get()));
  CHECK_EQUAL(out.read(), tabulate<float>(out.size, [&](size_t i) { return i < bytes.size() ? bytes[i] / 255.f : 0; }));
}

__global__ void mirror(hipSurfaceObject_t from, hipSurfaceObject_t to) {
  WITH_IMAGES(float texel; surf2Dread(&texel, from, 4 * threadIdx.x, threadIdx.y);
              surf2Dwrite(texel, to, 4 * (width - 1 - int(threadIdx.x)), threadIdx.y);)
}

// HIP 5.2 gives the functions of surfaces the linkage of C++, and later releases that of C.
template <class... Arguments> hipError_t call(const char *name, const char *mangled, Arguments... arguments) {
  void *function = dlsym(RTLD_DEFAULT, dlsym(RTLD_DEFAULT, name) ? name : mangled);
  CHECK(function);
  return reinterpret_cast<hipError_t (*)(Arguments...)>(function)(arguments...);
}

void surfaces() {
  auto texels = smallFloats(width * height);
  Array<float> from({width, height, 0}, texels), to({width, height, 0}, texels);
  hipSurfaceObject_t objects[2];
  hipResourceDesc resources[] = {from.resource(), to.resource()};
  for (int i = 0; i < 2; i++)
    HIP(call("hipCreateSurfaceObject", "_Z22hipCreateSurfaceObjectPP13__hip_surfacePK15hipResourceDesc", &objects[i],
             &resources[i]));
  mirror<<<1, dim3(16, 8)>>>(objects[0], objects[1]); // Some threads are outside.
  HIP(hipDeviceSynchronize());
  for (int y = 0; y < height; y++) std::reverse(&texels[y * width], &texels[y * width] + width);
  CHECK_EQUAL(to.read(), texels);
  for (auto object : objects)
    HIP(call("hipDestroySurfaceObject", "_Z23hipDestroySurfaceObjectP13__hip_surface", object));
}

void noImages() {
  hipArray_t array;
  hipChannelFormatDesc format = hipCreateChannelDesc<float>();
  CHECK(hipMallocArray(&array, &format, width, height) != hipSuccess);
}

int main(int argc, char **argv) {
  HIP(hipGetDeviceProperties(&gpu, 0));
  bool lacksImages = gpuIs("gfx94") || gpuIs("gfx95");
  CHECK_EQUAL(gpu.maxTexture2D[1], lacksImages ? 0 : 16384);
  if (lacksImages) return runCases(argc, argv, {CASE(noImages)});
  return runCases(argc, argv, {CASE(arrays), CASE(sampling), CASE(pitchedTexture), CASE(linearMemory), CASE(surfaces)});
}
