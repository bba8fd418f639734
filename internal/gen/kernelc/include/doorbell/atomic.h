// Relaxed atomics. atomicAdd is atomic across the device, atomicAdd_block across the block, and atomicAdd_system
// across the host and all devices. Each returns the old value.
#pragma once

#include "update.h"

namespace __doorbell {

// same<T> takes no part in deduction, so that atomicAdd(&some_float, 1) converts its operand.
template <class T> struct identity { using type = T; };
template <class T> using same = typename identity<T>::type;

// plain<T> is T without volatile or an address space.
template <class T> struct unqualified : identity<T> {};
template <class T> struct unqualified<__attribute__((address_space(1))) T> : identity<T> {};
template <class T> struct unqualified<__attribute__((address_space(3))) T> : identity<T> {};
template <class T> using plain = typename unqualified<__remove_cv(T)>::type;

} // namespace __doorbell

#define __DOORBELL_UPDATE(name, op, scope)                                                                             \
  template <class T> __DOORBELL_INLINE __doorbell::plain<T> name(T *p, __doorbell::plain<T> value) {                   \
    static_assert(!__is_const(T), #name " cannot change a constant");                                                  \
    return __doorbell::update<__doorbell::Op::op, scope>((__doorbell::plain<T> *)p, value, __ATOMIC_RELAXED);          \
  }

#define __DOORBELL_UPDATES(suffix, scope)                                                                              \
  __DOORBELL_UPDATE(atomicAdd##suffix, add, scope)                                                                     \
  __DOORBELL_UPDATE(atomicSub##suffix, sub, scope)                                                                     \
  __DOORBELL_UPDATE(atomicMin##suffix, min, scope)                                                                     \
  __DOORBELL_UPDATE(atomicMax##suffix, max, scope)                                                                     \
  __DOORBELL_UPDATE(atomicAnd##suffix, bit_and, scope)                                                                 \
  __DOORBELL_UPDATE(atomicOr##suffix, bit_or, scope)                                                                   \
  __DOORBELL_UPDATE(atomicXor##suffix, bit_xor, scope)                                                                 \
  __DOORBELL_UPDATE(atomicInc##suffix, inc, scope)                                                                     \
  __DOORBELL_UPDATE(atomicDec##suffix, dec, scope)                                                                     \
  __DOORBELL_UPDATE(atomicExch##suffix, exchange, scope)                                                               \
  template <class T> __DOORBELL_INLINE T atomicCAS##suffix(T *p, __doorbell::same<T> old, __doorbell::same<T> value) { \
    __scoped_atomic_compare_exchange(p, &old, &value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED, scope);               \
    return old;                                                                                                        \
  }

__DOORBELL_UPDATES(_block, __MEMORY_SCOPE_WRKGRP)
__DOORBELL_UPDATES(, __MEMORY_SCOPE_DEVICE)
__DOORBELL_UPDATES(_system, __MEMORY_SCOPE_SYSTEM)

#undef __DOORBELL_UPDATES
#undef __DOORBELL_UPDATE
