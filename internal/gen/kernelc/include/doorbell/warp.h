// Votes and shuffles. A warp has 32 lanes on every target, so that masks and loops over lanes are portable.
#pragma once

static constexpr int warpSize = 32;

__DOORBELL_INLINE unsigned __lane_id() { return __doorbell::lane(); }
__DOORBELL_INLINE unsigned __activemask() { return __doorbell::active_lanes(); }
__DOORBELL_INLINE void __syncwarp(unsigned mask = ~0u) { __doorbell::sync_warp(mask); }

__DOORBELL_INLINE unsigned __ballot_sync(unsigned mask, int vote) { return __doorbell::ballot(mask, vote); }
__DOORBELL_INLINE int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
__DOORBELL_INLINE int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }

namespace __doorbell {

template <class T> __DOORBELL_INLINE T shuffle(unsigned mask, T value, unsigned source) {
  unsigned words[(sizeof(T) + 3) / 4] = {};
  __builtin_memcpy(words, &value, sizeof(T));
  for (unsigned &word : words) word = read_lane(mask, word, source);
  __builtin_memcpy(&value, words, sizeof(T));
  return value;
}

} // namespace __doorbell

// width, a power of two, splits the warp into parts. A lane whose source is out of reach keeps its own value.

template <class T> __DOORBELL_INLINE T __shfl_sync(unsigned mask, T value, int source, int width = warpSize) {
  return __doorbell::shuffle(mask, value, (__lane_id() & -width) | (source & (width - 1)));
}

template <class T> __DOORBELL_INLINE T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
  unsigned self = __lane_id();
  return __doorbell::shuffle(mask, value, (self & (width - 1)) >= delta ? self - delta : self);
}

template <class T> __DOORBELL_INLINE T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
  unsigned self = __lane_id();
  return __doorbell::shuffle(mask, value, (~self & (width - 1)) >= delta ? self + delta : self);
}

// As in CUDA, a lane reaches the parts before its own but not those after it.
template <class T> __DOORBELL_INLINE T __shfl_xor_sync(unsigned mask, T value, int bits, int width = warpSize) {
  unsigned self = __lane_id(), source = self ^ (bits & (warpSize - 1));
  return __doorbell::shuffle(mask, value, source <= (self | (width - 1)) ? source : self);
}

namespace __doorbell {

// fold_lanes combines the values of the lanes in mask, lowest lane first.
template <class R, class T, class F> __DOORBELL_INLINE R fold_lanes(unsigned mask, T value, R result, F combine) {
  for (unsigned rest = mask; rest != 0; rest &= rest - 1) {
    unsigned source = __builtin_ctz(rest);
    result = combine(result, shuffle(mask, value, source), source);
  }
  return result;
}

} // namespace __doorbell

template <class T> __DOORBELL_INLINE unsigned __match_any_sync(unsigned mask, T value) {
  static_assert(sizeof(T) <= 8, "lanes can match at most 8 bytes");
  unsigned long bits = 0;
  __builtin_memcpy(&bits, &value, sizeof(T));
  return __doorbell::fold_lanes(mask, bits, 0u, [=](unsigned peers, unsigned long theirs, unsigned source) {
    return peers | unsigned(theirs == bits) << source;
  });
}

template <class T> __DOORBELL_INLINE unsigned __match_all_sync(unsigned mask, T value, int *all) {
  *all = __match_any_sync(mask, value) == mask;
  return *all ? mask : 0;
}

#define __DOORBELL_REDUCE(name, start, combined)                                                                       \
  template <class X, class T = decltype(+X())> __DOORBELL_INLINE T __reduce_##name##_sync(unsigned mask, X value) {    \
    return __doorbell::fold_lanes(mask, T(value), T(start), [](T a, T b, unsigned) -> T { return combined; });         \
  }
__DOORBELL_REDUCE(add, 0, a + b)
__DOORBELL_REDUCE(min, value, b < a ? b : a)
__DOORBELL_REDUCE(max, value, b > a ? b : a)
__DOORBELL_REDUCE(and, value, a & b)
__DOORBELL_REDUCE(or, 0, a | b)
__DOORBELL_REDUCE(xor, 0, a ^ b)
#undef __DOORBELL_REDUCE
