// The heap's memory. This follows the macros of the command line, so it uses only reserved names.
#pragma once

#ifndef DOORBELL_HEAP_SIZE
#define DOORBELL_HEAP_SIZE (8 << 20)
#endif

namespace __doorbell {
inline __device__ __Heap::__Storage<(DOORBELL_HEAP_SIZE)> __heap_storage;
inline __device__ __Heap __heap() { return __heap_storage.__heap(); }
} // namespace __doorbell
