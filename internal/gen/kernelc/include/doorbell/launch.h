// Enough of the host's API for clang to follow a launch, which is what instantiates a kernel template. None of it is
// defined, since host code is never run.
#pragma once

#define __DOORBELL_HOST_API(api)                                                                                       \
  enum api##Error { api##Success };                                                                                    \
  typedef api##Error api##Error_t;                                                                                     \
  typedef struct __doorbell_stream *api##Stream_t;                                                                     \
  typedef struct __doorbell_event *api##Event_t;                                                                       \
  enum api##MemcpyKind {                                                                                               \
    api##MemcpyHostToHost, api##MemcpyHostToDevice, api##MemcpyDeviceToHost, api##MemcpyDeviceToDevice,                \
    api##MemcpyDefault                                                                                                 \
  };                                                                                                                   \
  const char *api##GetErrorString(api##Error_t);                                                                       \
  template <class... T> api##Error_t api##Malloc(const T &...);                                                        \
  template <class... T> api##Error_t api##MallocManaged(const T &...);                                                 \
  template <class... T> api##Error_t api##Memcpy(const T &...);                                                        \
  template <class... T> api##Error_t api##MemcpyToSymbol(const T &...);                                                \
  template <class... T> api##Error_t api##MemcpyFromSymbol(const T &...);                                              \
  api##Error_t api##Memset(void *, int, size_t);                                                                       \
  api##Error_t api##Free(void *);                                                                                      \
  api##Error_t api##GetLastError();                                                                                    \
  api##Error_t api##DeviceSynchronize();                                                                               \
  api##Error_t api##DeviceReset();

__DOORBELL_HOST_API(cuda)
__DOORBELL_HOST_API(hip)
#undef __DOORBELL_HOST_API

// Clang turns <<<...>>> into a call of this.
extern "C" int __hipPushCallConfiguration(dim3 grid, dim3 block, size_t shared = 0, hipStream_t stream = nullptr);

// This takes the place of host code that has been cut out.
[[noreturn]] void __doorbell_host_code();

#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define HIP_SYMBOL(name) name
#define hipLaunchKernelGGL(kernel, grid, block, shared, stream, ...)                                                   \
  kernel<<<grid, block, shared, stream>>>(__VA_ARGS__)
