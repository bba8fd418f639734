// Clang's built-in atomic updates, sent through update so that they get the same scope, order and speed on every card.
#pragma once

#include "atomic.h"

namespace __doorbell {

// A pointer is updated as a number, and what is added to it counts bytes.
template <class T> struct as_word : identity<T> {};
template <class T> struct as_word<T *> : identity<long> {};
template <class T> using word_of = typename as_word<plain<T>>::type;

template <Op op, class T> struct operand : identity<word_of<T>> {};
template <class T> struct operand<Op::exchange, T> : identity<plain<T>> {};

// Host code may use the built-in functions too.
#define __DOORBELL_BUILTIN template <Op op, class T> static __host__ __device__ __forceinline__

__DOORBELL_BUILTIN plain<T> fetch_op(T *address, typename operand<op, T>::type given, int order = __ATOMIC_SEQ_CST,
                                     int scope = __MEMORY_SCOPE_SYSTEM) {
  static_assert(!__is_const(T), "an atomic update cannot change a constant");
  word_of<T> *p = (word_of<T> *)address, value = (word_of<T>)given;
  if (scope == __MEMORY_SCOPE_SYSTEM) return (plain<T>)update<op, __MEMORY_SCOPE_SYSTEM>(p, value, order);
  if (scope >= __MEMORY_SCOPE_WRKGRP && scope <= __MEMORY_SCOPE_SINGLE) {
    return (plain<T>)update<op, __MEMORY_SCOPE_WRKGRP>(p, value, order);
  }
  return (plain<T>)update<op, __MEMORY_SCOPE_DEVICE>(p, value, order);
}

__DOORBELL_BUILTIN plain<T> op_fetch(T *p, word_of<T> value, int order = __ATOMIC_SEQ_CST,
                                     int scope = __MEMORY_SCOPE_SYSTEM) {
  return (plain<T>)apply<op>((word_of<T>)fetch_op<op>(p, value, order, scope), value);
}

// HIP numbers the scopes from the narrowest, 1, to the system, 5.
__DOORBELL_BUILTIN plain<T> hip_fetch_op(T *p, typename operand<op, T>::type value, int order, int scope) {
  return fetch_op<op>(p, value, order, 5 - scope);
}

// What C adds to a pointer counts elements.
template <Op op, class T, class V = decltype(__c11_atomic_load((T *)nullptr, 0))>
static __host__ __device__ __forceinline__ V c11_fetch_op(T *p, typename operand<op, V>::type value, int order) {
  if constexpr (__is_pointer(V) && op != Op::exchange) value *= sizeof(*V());
  return fetch_op<op>((V *)p, value, order);
}

__DOORBELL_BUILTIN void exchange_through(T *p, const plain<T> *value, plain<T> *old, int order,
                                         int scope = __MEMORY_SCOPE_SYSTEM) {
  *old = fetch_op<op>(p, *value, order, scope);
}

// The __sync functions also take pointers as operands.
template <Op op, class T, class V> static __host__ __device__ __forceinline__ plain<T> sync_fetch_op(T *p, V value) {
  return fetch_op<op>(p, (typename operand<op, T>::type)value);
}

template <Op op, class T, class V> static __host__ __device__ __forceinline__ plain<T> sync_op_fetch(T *p, V value) {
  return op_fetch<op>(p, (word_of<T>)value);
}

#undef __DOORBELL_BUILTIN

} // namespace __doorbell

#define __DOORBELL_CALL(function, op) ::__doorbell::function<::__doorbell::Op::op>

#define __atomic_fetch_add(...) __DOORBELL_CALL(fetch_op, add)(__VA_ARGS__)
#define __atomic_fetch_sub(...) __DOORBELL_CALL(fetch_op, sub)(__VA_ARGS__)
#define __atomic_fetch_min(...) __DOORBELL_CALL(fetch_op, min)(__VA_ARGS__)
#define __atomic_fetch_max(...) __DOORBELL_CALL(fetch_op, max)(__VA_ARGS__)
#define __atomic_fetch_and(...) __DOORBELL_CALL(fetch_op, bit_and)(__VA_ARGS__)
#define __atomic_fetch_or(...) __DOORBELL_CALL(fetch_op, bit_or)(__VA_ARGS__)
#define __atomic_fetch_xor(...) __DOORBELL_CALL(fetch_op, bit_xor)(__VA_ARGS__)
#define __atomic_fetch_nand(...) __DOORBELL_CALL(fetch_op, nand)(__VA_ARGS__)
#define __atomic_fetch_uinc(...) __DOORBELL_CALL(fetch_op, inc)(__VA_ARGS__)
#define __atomic_fetch_udec(...) __DOORBELL_CALL(fetch_op, dec)(__VA_ARGS__)
#define __atomic_add_fetch(...) __DOORBELL_CALL(op_fetch, add)(__VA_ARGS__)
#define __atomic_sub_fetch(...) __DOORBELL_CALL(op_fetch, sub)(__VA_ARGS__)
#define __atomic_min_fetch(...) __DOORBELL_CALL(op_fetch, min)(__VA_ARGS__)
#define __atomic_max_fetch(...) __DOORBELL_CALL(op_fetch, max)(__VA_ARGS__)
#define __atomic_and_fetch(...) __DOORBELL_CALL(op_fetch, bit_and)(__VA_ARGS__)
#define __atomic_or_fetch(...) __DOORBELL_CALL(op_fetch, bit_or)(__VA_ARGS__)
#define __atomic_xor_fetch(...) __DOORBELL_CALL(op_fetch, bit_xor)(__VA_ARGS__)
#define __atomic_nand_fetch(...) __DOORBELL_CALL(op_fetch, nand)(__VA_ARGS__)
#define __atomic_exchange_n(...) __DOORBELL_CALL(fetch_op, exchange)(__VA_ARGS__)
#define __atomic_exchange(...) __DOORBELL_CALL(exchange_through, exchange)(__VA_ARGS__)

#define __scoped_atomic_fetch_add(...) __DOORBELL_CALL(fetch_op, add)(__VA_ARGS__)
#define __scoped_atomic_fetch_sub(...) __DOORBELL_CALL(fetch_op, sub)(__VA_ARGS__)
#define __scoped_atomic_fetch_min(...) __DOORBELL_CALL(fetch_op, min)(__VA_ARGS__)
#define __scoped_atomic_fetch_max(...) __DOORBELL_CALL(fetch_op, max)(__VA_ARGS__)
#define __scoped_atomic_fetch_and(...) __DOORBELL_CALL(fetch_op, bit_and)(__VA_ARGS__)
#define __scoped_atomic_fetch_or(...) __DOORBELL_CALL(fetch_op, bit_or)(__VA_ARGS__)
#define __scoped_atomic_fetch_xor(...) __DOORBELL_CALL(fetch_op, bit_xor)(__VA_ARGS__)
#define __scoped_atomic_fetch_nand(...) __DOORBELL_CALL(fetch_op, nand)(__VA_ARGS__)
#define __scoped_atomic_fetch_uinc(...) __DOORBELL_CALL(fetch_op, inc)(__VA_ARGS__)
#define __scoped_atomic_fetch_udec(...) __DOORBELL_CALL(fetch_op, dec)(__VA_ARGS__)
#define __scoped_atomic_add_fetch(...) __DOORBELL_CALL(op_fetch, add)(__VA_ARGS__)
#define __scoped_atomic_sub_fetch(...) __DOORBELL_CALL(op_fetch, sub)(__VA_ARGS__)
#define __scoped_atomic_min_fetch(...) __DOORBELL_CALL(op_fetch, min)(__VA_ARGS__)
#define __scoped_atomic_max_fetch(...) __DOORBELL_CALL(op_fetch, max)(__VA_ARGS__)
#define __scoped_atomic_and_fetch(...) __DOORBELL_CALL(op_fetch, bit_and)(__VA_ARGS__)
#define __scoped_atomic_or_fetch(...) __DOORBELL_CALL(op_fetch, bit_or)(__VA_ARGS__)
#define __scoped_atomic_xor_fetch(...) __DOORBELL_CALL(op_fetch, bit_xor)(__VA_ARGS__)
#define __scoped_atomic_nand_fetch(...) __DOORBELL_CALL(op_fetch, nand)(__VA_ARGS__)
#define __scoped_atomic_exchange_n(...) __DOORBELL_CALL(fetch_op, exchange)(__VA_ARGS__)
#define __scoped_atomic_exchange(...) __DOORBELL_CALL(exchange_through, exchange)(__VA_ARGS__)

#define __atomic_test_and_set(p, order) (__atomic_exchange_n((char *)(p), 1, order) != 0)

#define __hip_atomic_fetch_add(...) __DOORBELL_CALL(hip_fetch_op, add)(__VA_ARGS__)
#define __hip_atomic_fetch_sub(...) __DOORBELL_CALL(hip_fetch_op, sub)(__VA_ARGS__)
#define __hip_atomic_fetch_min(...) __DOORBELL_CALL(hip_fetch_op, min)(__VA_ARGS__)
#define __hip_atomic_fetch_max(...) __DOORBELL_CALL(hip_fetch_op, max)(__VA_ARGS__)
#define __hip_atomic_fetch_and(...) __DOORBELL_CALL(hip_fetch_op, bit_and)(__VA_ARGS__)
#define __hip_atomic_fetch_or(...) __DOORBELL_CALL(hip_fetch_op, bit_or)(__VA_ARGS__)
#define __hip_atomic_fetch_xor(...) __DOORBELL_CALL(hip_fetch_op, bit_xor)(__VA_ARGS__)
#define __hip_atomic_exchange(...) __DOORBELL_CALL(hip_fetch_op, exchange)(__VA_ARGS__)

#define __c11_atomic_fetch_add(...) __DOORBELL_CALL(c11_fetch_op, add)(__VA_ARGS__)
#define __c11_atomic_fetch_sub(...) __DOORBELL_CALL(c11_fetch_op, sub)(__VA_ARGS__)
#define __c11_atomic_fetch_min(...) __DOORBELL_CALL(c11_fetch_op, min)(__VA_ARGS__)
#define __c11_atomic_fetch_max(...) __DOORBELL_CALL(c11_fetch_op, max)(__VA_ARGS__)
#define __c11_atomic_fetch_and(...) __DOORBELL_CALL(c11_fetch_op, bit_and)(__VA_ARGS__)
#define __c11_atomic_fetch_or(...) __DOORBELL_CALL(c11_fetch_op, bit_or)(__VA_ARGS__)
#define __c11_atomic_fetch_xor(...) __DOORBELL_CALL(c11_fetch_op, bit_xor)(__VA_ARGS__)
#define __c11_atomic_fetch_nand(...) __DOORBELL_CALL(c11_fetch_op, nand)(__VA_ARGS__)
#define __c11_atomic_exchange(...) __DOORBELL_CALL(c11_fetch_op, exchange)(__VA_ARGS__)

#define __sync_fetch_and_add(...) __DOORBELL_CALL(sync_fetch_op, add)(__VA_ARGS__)
#define __sync_fetch_and_sub(...) __DOORBELL_CALL(sync_fetch_op, sub)(__VA_ARGS__)
#define __sync_fetch_and_min(...) __DOORBELL_CALL(sync_fetch_op, min)(__VA_ARGS__)
#define __sync_fetch_and_max(...) __DOORBELL_CALL(sync_fetch_op, max)(__VA_ARGS__)
#define __sync_fetch_and_and(...) __DOORBELL_CALL(sync_fetch_op, bit_and)(__VA_ARGS__)
#define __sync_fetch_and_or(...) __DOORBELL_CALL(sync_fetch_op, bit_or)(__VA_ARGS__)
#define __sync_fetch_and_xor(...) __DOORBELL_CALL(sync_fetch_op, bit_xor)(__VA_ARGS__)
#define __sync_fetch_and_nand(...) __DOORBELL_CALL(sync_fetch_op, nand)(__VA_ARGS__)
#define __sync_add_and_fetch(...) __DOORBELL_CALL(sync_op_fetch, add)(__VA_ARGS__)
#define __sync_sub_and_fetch(...) __DOORBELL_CALL(sync_op_fetch, sub)(__VA_ARGS__)
#define __sync_and_and_fetch(...) __DOORBELL_CALL(sync_op_fetch, bit_and)(__VA_ARGS__)
#define __sync_or_and_fetch(...) __DOORBELL_CALL(sync_op_fetch, bit_or)(__VA_ARGS__)
#define __sync_xor_and_fetch(...) __DOORBELL_CALL(sync_op_fetch, bit_xor)(__VA_ARGS__)
#define __sync_nand_and_fetch(...) __DOORBELL_CALL(sync_op_fetch, nand)(__VA_ARGS__)
#define __sync_lock_test_and_set(...) __DOORBELL_CALL(sync_fetch_op, exchange)(__VA_ARGS__)
#define __sync_swap(...) __DOORBELL_CALL(sync_fetch_op, exchange)(__VA_ARGS__)
