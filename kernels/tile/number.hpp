// Lengths that are known at compile time or at run time, and tuples that mix the two.
#pragma once

#include "arch/base.hpp"

namespace wb {

template <int N>
struct Number {
  static constexpr int kValue = N;
  WB_CONSTEXPR operator int() const { return N; }
};
template <int A, int B>
WB_CONSTEXPR Number<A * B> operator*(Number<A>, Number<B>) {
  return {};
}

template <class T>
constexpr bool kIsNumber = false;
template <int N>
constexpr bool kIsNumber<Number<N>> = true;

template <class... Ts>
struct Tuple {};
template <class T, class... Ts>
struct Tuple<T, Ts...> {
  T first;
  Tuple<Ts...> rest;

  template <int I>
  WB_CONSTEXPR auto get() const {
    if constexpr (I == 0)
      return first;
    else
      return rest.template get<I - 1>();
  }
};

WB_CONSTEXPR Tuple<> tuple() { return {}; }
template <class T, class... Ts>
WB_CONSTEXPR Tuple<T, Ts...> tuple(T first, Ts... rest) {
  return {first, tuple(rest...)};
}

// Calls f(Number<0>{}) up to f(Number<N - 1>{}).
template <int N, class F>
WB_CONSTEXPR void for_each_number(F f) {
  if constexpr (N > 0) {
    for_each_number<N - 1>(f);
    f(Number<N - 1>{});
  }
}

}  // namespace wb
