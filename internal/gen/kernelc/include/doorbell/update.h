// update is the atomic read-modify-write behind atomicAdd and its kin, and behind clang's built-in functions.
#pragma once

namespace __doorbell {

enum class Op { add, sub, min, max, bit_and, bit_or, bit_xor, nand, inc, dec, exchange };

// apply returns what an update leaves in memory.
template <Op op, class T> __DOORBELL_INLINE T apply(T old, T value) {
  if constexpr (op == Op::exchange) return value;
  else if constexpr (op == Op::add && __is_integral(T)) return 0ul + old + value; // which wraps
  else if constexpr (op == Op::sub && __is_integral(T)) return 0ul + old - value;
  else if constexpr (op == Op::add) return old + value;
  else if constexpr (op == Op::sub) return old - value;
  else if constexpr (op == Op::min) return old != old || value < old ? value : old;
  else if constexpr (op == Op::max) return old != old || value > old ? value : old;
  else if constexpr (op == Op::bit_and) return old & value;
  else if constexpr (op == Op::bit_or) return old | value;
  else if constexpr (op == Op::bit_xor) return old ^ value;
  else if constexpr (op == Op::nand) return ~(old & value);
  else if constexpr (op == Op::inc) return 0ul + old >= 0ul + value ? 0 : 1ul + old; // which compares without sign
  else return old == 0 || 0ul + old > 0ul + value ? value : 0ul + old - 1;
}

// A macro rather than a function, because [[clang::atomic]] reaches only the statements that it encloses.
#define __DOORBELL_LLVM_UPDATE(order)                                                                                  \
  if constexpr (op == Op::add) return __scoped_atomic_fetch_add(p, value, order, scope);                               \
  else if constexpr (op == Op::sub) return __scoped_atomic_fetch_sub(p, value, order, scope);                          \
  else if constexpr (op == Op::min) return __scoped_atomic_fetch_min(p, value, order, scope);                          \
  else if constexpr (op == Op::max) return __scoped_atomic_fetch_max(p, value, order, scope);                          \
  else if constexpr (op == Op::bit_and) return __scoped_atomic_fetch_and(p, value, order, scope);                      \
  else if constexpr (op == Op::bit_or) return __scoped_atomic_fetch_or(p, value, order, scope);                        \
  else if constexpr (op == Op::bit_xor) return __scoped_atomic_fetch_xor(p, value, order, scope);                      \
  else if constexpr (op == Op::nand) return __scoped_atomic_fetch_nand(p, value, order, scope);                        \
  else if constexpr (op == Op::inc) return __scoped_atomic_fetch_uinc(p, value, order, scope);                         \
  else if constexpr (op == Op::dec) return __scoped_atomic_fetch_udec(p, value, order, scope);                         \
  else return __scoped_atomic_exchange(p, &value, &value, order, scope), value;

// fence_before and fence_after give a relaxed update an order.
template <int scope> __DOORBELL_INLINE void fence_before(int order) {
  if (order == __ATOMIC_SEQ_CST) __scoped_atomic_thread_fence(__ATOMIC_SEQ_CST, scope);
  else if (order >= __ATOMIC_RELEASE) __scoped_atomic_thread_fence(__ATOMIC_RELEASE, scope);
}

template <int scope> __DOORBELL_INLINE void fence_after(int order) {
  if (order != __ATOMIC_RELAXED && order != __ATOMIC_RELEASE) __scoped_atomic_thread_fence(__ATOMIC_ACQUIRE, scope);
}

// update_by_cas is a relaxed update. It writes nothing where nothing changes, as with most candidates for a maximum.
template <Op op, int scope, class T> __DOORBELL_INLINE T update_by_cas(T *p, T value) {
  T old;
  __scoped_atomic_load(p, &old, __ATOMIC_RELAXED, __MEMORY_SCOPE_SYSTEM);
  for (;;) {
    T next = apply<op>(old, value);
    if constexpr (__is_integral(T)) {
      if (next == old) return old;
    }
    if (__scoped_atomic_compare_exchange(p, &old, &next, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED, scope)) return old;
  }
}

#if defined(__AMDGCN__)

// PCIe carries only an integer add, a swap and a compare-and-swap to the host's memory. The card drops any other update
// of it, and gen's flags tell clang so. But a compare-and-swap loop is slow where many threads share a word, so an
// update takes the card's own instruction if its address is known to be on the card.

// in_device_memory looks an address up in the list that Launch passes: the program's variables, and the device buffers
// among the arguments. The AMD back end gives the layout. Other loaders pass no list.
inline __device__ __attribute__((always_inline)) bool in_device_memory(const void *p) {
  static __device__ __attribute__((used)) char asks_for_list asm("__doorbell_device_ranges_v1");
  typedef const __attribute__((address_space(4))) unsigned long *Words;
  Words hidden = (Words)__builtin_amdgcn_implicitarg_ptr() + 16;
  unsigned long address = (unsigned long)p;
  bool found = address - hidden[0] < hidden[1] | address - hidden[2] < hidden[3];
  if (__builtin_expect(found, true) || !hidden[4]) return found;
#pragma nounroll
  for (Words range = (Words)hidden[4]; range[1] != 0; range += 2) found |= address - range[0] < range[1];
  return found;
}

// needs_device_memory says which updates have an instruction that LLVM uses only if the memory is on the card.
template <Op op, int scope, class T> constexpr bool needs_device_memory() {
#if defined(__gfx942__) || defined(__gfx950__) || defined(__gfx9_4_generic__) || defined(__GFX12__)
  if (scope != __MEMORY_SCOPE_SYSTEM) return false; // these do such updates in their own cache
#endif
  if (op == Op::min || op == Op::max) return true;
  return __is_integral(T) && op != Op::add && op != Op::exchange && op != Op::nand;
}

template <Op op, int scope, class T> __DOORBELL_INLINE T update(T *p, T value, int order) {
  if constexpr (op == Op::sub && __is_integral(T)) {
    return update<Op::add, scope>(p, apply<Op::sub>(T(0), value), order);
  } else if constexpr (needs_device_memory<op, scope, T>()) {
    if (__builtin_amdgcn_is_shared(p) || __builtin_expect(in_device_memory(p), true)) {
      [[clang::atomic(no_remote_memory, no_fine_grained_memory)]] { __DOORBELL_LLVM_UPDATE(order) }
    }
    fence_before<scope>(order);
    T old = update_by_cas<op, scope>(p, value);
    fence_after<scope>(order);
    return old;
  } else {
    __DOORBELL_LLVM_UPDATE(order)
  }
}

#else

// LLVM 22 makes every update relaxed and gives it the scope of the device, whatever was asked for. So the order comes
// from fences, and updates with the scope of the system are written in PTX.
#define __DOORBELL_PTX(operation)                                                                                      \
  {                                                                                                                    \
    if constexpr (sizeof(T) == 4) {                                                                                    \
      asm volatile("atom.relaxed.sys." operation "32 %0, [%1], %0;" : "+r"(value) : "l"(p) : "memory");                \
    } else {                                                                                                           \
      asm volatile("atom.relaxed.sys." operation "64 %0, [%1], %0;" : "+l"(value) : "l"(p) : "memory");                \
    }                                                                                                                  \
    return value;                                                                                                      \
  }

template <Op op, int scope, class T> __DOORBELL_INLINE T relaxed_update(T *p, T value) {
  if constexpr (scope != __MEMORY_SCOPE_SYSTEM) { __DOORBELL_LLVM_UPDATE(__ATOMIC_RELAXED) }
  else if constexpr (sizeof(T) != 4 && sizeof(T) != 8) return update_by_cas<op, scope>(p, value);
  else if constexpr (op == Op::exchange) __DOORBELL_PTX("exch.b")
  else if constexpr (op == Op::sub) return relaxed_update<Op::add, scope>(p, apply<op>(T(-0.0), value));
  else if constexpr (op == Op::add && !__is_integral(T)) __DOORBELL_PTX("add.f")
  else if constexpr (!__is_integral(T)) return update_by_cas<op, scope>(p, value);
  else if constexpr (op == Op::add) __DOORBELL_PTX("add.u")
  else if constexpr (op == Op::min && __is_signed(T)) __DOORBELL_PTX("min.s")
  else if constexpr (op == Op::max && __is_signed(T)) __DOORBELL_PTX("max.s")
  else if constexpr (op == Op::min) __DOORBELL_PTX("min.u")
  else if constexpr (op == Op::max) __DOORBELL_PTX("max.u")
  else if constexpr (op == Op::bit_and) __DOORBELL_PTX("and.b")
  else if constexpr (op == Op::bit_or) __DOORBELL_PTX("or.b")
  else if constexpr (op == Op::bit_xor) __DOORBELL_PTX("xor.b")
  else if constexpr (op == Op::inc && sizeof(T) == 4) __DOORBELL_PTX("inc.u")
  else if constexpr (op == Op::dec && sizeof(T) == 4) __DOORBELL_PTX("dec.u")
  else return update_by_cas<op, scope>(p, value);
}

#undef __DOORBELL_PTX

template <Op op, int scope, class T> __DOORBELL_INLINE T update(T *p, T value, int order) {
  fence_before<scope>(order);
  T old = relaxed_update<op, scope>(p, value);
  fence_after<scope>(order);
  return old;
}

#endif

#undef __DOORBELL_LLVM_UPDATE

} // namespace __doorbell
