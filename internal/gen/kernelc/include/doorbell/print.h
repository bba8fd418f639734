// printf and assert. A call copies its format and arguments into a ring in the host's memory, and the host formats
// them. The Go package printf describes the ring, and reads it.
#pragma once

namespace __doorbell {

struct Ring {
  static constexpr unsigned long slots = 1 << 17, chunk_slots = 512, marks = 2 * slots / chunk_slots;

  unsigned long unused, wanted;
  alignas(128) unsigned long tail;
  alignas(128) unsigned long slot[slots][8];
  unsigned long mark[marks];
};

// ring_head counts the slots that calls have taken. It is in the card's memory, as not every bus carries atomics.
inline __device__ unsigned long ring_head;

} // namespace __doorbell

// Load sets this if it is in the image, which it is only if the program prints.
inline __device__ __doorbell::Ring *__doorbell_ring_v2;

namespace __doorbell {

class Record {
public:
  static constexpr unsigned slot_bytes = 56;

  __device__ Record(Ring *ring, unsigned long first) : slots(ring->slot), at(first) {}

  __device__ void word(unsigned long value) {
    slots[at % Ring::slots][column] = value;
    if (++column == 8) column = 1, at++;
  }

  __device__ void text(const char *s, unsigned length) {
    for (unsigned i = 0; i <= length; i++) {
      if (i < length) pending |= (unsigned long)(unsigned char)s[i] << bits;
      if ((bits += 8) == 64) finish();
    }
  }

  __device__ void finish() {
    if (bits != 0) word(pending);
    pending = bits = 0;
  }

private:
  unsigned long (*slots)[8];
  unsigned long at, pending = 0;
  unsigned column = 1, bits = 0;
};

__DOORBELL_INLINE unsigned text_length(const char *s, unsigned limit) {
  unsigned n = 0;
  while (n < limit && s[n]) n++;
  return n;
}

// find_strings returns which of the pointers the format prints with %s, and sets their lengths. It follows no other.
__DOORBELL_INLINE unsigned long find_strings(const char *f, const unsigned long *args, unsigned count,
                                             unsigned long pointers, unsigned *lengths, unsigned limit) {
  unsigned long strings = 0;
  for (unsigned next = 0; *f && next < count;) {
    if (*f++ != '%') continue;
    bool dot = false;
    unsigned precision = limit;
    for (;; f++) {
      char c = *f;
      if (c == '.') dot = true, precision = 0;
      else if (c >= '0' && c <= '9') precision = dot && precision < limit ? precision * 10 + (c - '0') : precision;
      else if (c == '*' && next < count) precision = dot ? (unsigned)args[next] : precision, next++;
      else if (c != '-' && c != '+' && c != ' ' && c != '#' && c != '\'' && c != 'h' && c != 'l' && c != 'z' &&
               c != 'j' && c != 't' && c != 'L') break;
    }
    if (*f == 's' && next < count && (pointers >> next & 1) && args[next]) {
      strings |= 1ul << next;
      lengths[next] = text_length((const char *)args[next], precision < limit ? precision : limit);
    }
    if (*f && *f++ != '%') next++;
  }
  return strings;
}

inline __device__ __attribute__((noinline)) int submit(bool error, const char *format, const unsigned long *args,
                                                       unsigned count, unsigned long pointers, unsigned *lengths) {
  Ring *ring = __doorbell_ring_v2;
  if (!ring || !format) return -1;
  // A wave goes on only when all its lanes have room, so the ring must hold the calls of several waves.
  unsigned limit = Ring::slots / 256 * Record::slot_bytes, format_length = text_length(format, limit);
  unsigned long strings = pointers ? find_strings(format, args, count, pointers, lengths, limit) : 0;
  unsigned bytes = 8 * (count + 1) + format_length + 1;
  for (unsigned i = 0; i < count; i++) bytes += strings >> i & 1 ? lengths[i] + 1 : 0;
  bool dropped = bytes > limit;

  unsigned long size = dropped ? 1 : (bytes + Record::slot_bytes - 1) / Record::slot_bytes;
  unsigned long first = atomicAdd(&ring_head, size);
  for (;; __nanosleep(100000)) {
    unsigned long tail = __atomic_load_n(&ring->tail, __ATOMIC_ACQUIRE);
    if (tail > first) return -1; // the host has stopped reading
    if (first + size - tail <= Ring::slots) break;
    if (__atomic_load_n(&ring->wanted, __ATOMIC_RELAXED) < first + size) {
      __atomic_store_n(&ring->wanted, first + size, __ATOMIC_RELAXED);
    }
  }
  unsigned long chunk = first / Ring::chunk_slots;
  __atomic_store_n(&ring->mark[chunk % Ring::marks], chunk + 1, __ATOMIC_RELAXED);
  if (!dropped) {
    Record record(ring, first);
    record.word(strings);
    for (unsigned i = 0; i < count; i++) record.word(args[i]);
    record.text(format, format_length);
    for (unsigned i = 0; i < count; i++) {
      if (strings >> i & 1) record.text((const char *)args[i], lengths[i]);
    }
    record.finish();
  }
  unsigned long header = size | (unsigned long)count << 32 | (unsigned long)error << 40 | (unsigned long)dropped << 41;
  __atomic_store_n(&ring->slot[first % Ring::slots][0], header, __ATOMIC_RELEASE);
  __threadfence_system(); // before this thread's next call takes its place
  return dropped ? -1 : count;
}

template <class T> __DOORBELL_INLINE unsigned long promote(T value) {
  if constexpr (__is_integral(T) || __is_enum(T) || __is_pointer(T) || __is_same(T, decltype(nullptr))) {
    return (unsigned long)value;
  } else {
    return __builtin_bit_cast(unsigned long, (double)value);
  }
}

template <class... T> __DOORBELL_INLINE int print(bool error, const char *format, T... values) {
  static_assert(sizeof...(T) <= 64, "printf takes at most 64 values");
  unsigned long args[sizeof...(T) + 1] = {promote(values)...}, pointers = 0;
  unsigned lengths[sizeof...(T) + 1], i = 0;
  ((pointers |= (unsigned long)__is_pointer(T) << i++), ...);
  return submit(error, format, args, i, pointers, lengths);
}

__DOORBELL_INLINE void assertion_failed(const char *text, const char *file, int line, const char *in) {
  print(true, "%s:%d: %s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%s` failed.\n", file, line, in, blockIdx.x,
        blockIdx.y, blockIdx.z, threadIdx.x, threadIdx.y, threadIdx.z, text);
  __builtin_trap();
}
__host__ void assertion_failed(const char *text, const char *file, int line, const char *in);

} // namespace __doorbell

// As in CUDA, it returns the number of values.
template <class... T> __DOORBELL_INLINE int printf(const char *format, T... values) {
  return __doorbell::print(false, format, values...);
}
extern "C" __host__ int printf(const char *format, ...);
