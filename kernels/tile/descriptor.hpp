// A descriptor maps an index to an offset. It starts from lengths and strides, each a Number or a
// run-time integer, and each transform wraps it in another. Every descriptor has
//
//   kRank, length<Dim>(), offset(index), contains(index)
//
// and a length stays a Number wherever all that it depends on is one.
#pragma once

#include "tile/number.hpp"

namespace wb {

template <int kRank>
struct Index {
  u32 at[kRank];
};

template <class Lengths, class Strides, int kDims>
struct Strided {
  static constexpr int kRank = kDims;
  Lengths lengths;
  Strides strides;

  template <int kDim>
  WB_CONSTEXPR auto length() const {
    return lengths.template get<kDim>();
  }
  // 64 bits wide if any stride is.
  template <int kFrom = 0>
  WB_CONSTEXPR auto offset(Index<kRank> index) const {
    if constexpr (kFrom == kRank)
      return 0u;
    else
      return index.at[kFrom] * strides.template get<kFrom>() + offset<kFrom + 1>(index);
  }
  WB_CONSTEXPR bool contains(Index<kRank> index) const {
    bool inside = true;
    for_each_number<kRank>(
        [&](auto dim) { inside &= index.at[dim] < u32(length<decltype(dim)::kValue>()); });
    return inside;
  }
};

template <class... Lengths, class... Strides>
WB_CONSTEXPR auto strided(Tuple<Lengths...> lengths, Tuple<Strides...> strides) {
  static_assert(sizeof...(Lengths) == sizeof...(Strides), "each length needs one stride");
  return Strided<Tuple<Lengths...>, Tuple<Strides...>, sizeof...(Lengths)>{lengths, strides};
}

// A transform gives its rank, its lengths, and the base's index for one of its own.
template <class Base, class Transform>
struct Transformed {
  static constexpr int kRank = Base::kRank + Transform::kAddedDims;
  Base base;
  Transform transform;

  template <int kDim>
  WB_CONSTEXPR auto length() const {
    return transform.template length<kDim>(base);
  }
  WB_CONSTEXPR auto offset(Index<kRank> index) const {
    return base.offset(transform.lower(base, index));
  }
  WB_CONSTEXPR bool contains(Index<kRank> index) const {
    return base.contains(transform.lower(base, index));
  }
};

namespace transforms {

template <int kDim, class Length>
struct Pad {
  static constexpr int kAddedDims = 0;
  Length padded;

  template <int I, class Base>
  WB_CONSTEXPR auto length(Base base) const {
    if constexpr (I == kDim)
      return padded;
    else
      return base.template length<I>();
  }
  template <class Base, int N>
  WB_CONSTEXPR Index<N> lower(Base, Index<N> index) const {
    return index;
  }
};

template <int kDim, class Outer, class Inner>
struct Unmerge {
  static constexpr int kAddedDims = 1;
  Outer outer;
  Inner inner;

  template <int I, class Base>
  WB_CONSTEXPR auto length(Base base) const {
    if constexpr (I == kDim)
      return outer;
    else if constexpr (I == kDim + 1)
      return inner;
    else
      return base.template length<(I < kDim ? I : I - 1)>();
  }
  template <class Base, int N>
  WB_CONSTEXPR Index<N - 1> lower(Base, Index<N> index) const {
    Index<N - 1> lowered = {};
    for_each_number<N - 1>([&](int i) { lowered.at[i] = index.at[i < kDim ? i : i + 1]; });
    lowered.at[kDim] += index.at[kDim] * inner;
    return lowered;
  }
};

template <int kDim>
struct Merge {
  static constexpr int kAddedDims = -1;

  template <int I, class Base>
  WB_CONSTEXPR auto length(Base base) const {
    if constexpr (I == kDim)
      return base.template length<I>() * base.template length<I + 1>();
    else
      return base.template length<(I < kDim ? I : I + 1)>();
  }
  template <class Base, int N>
  WB_CONSTEXPR Index<N + 1> lower(Base base, Index<N> index) const {
    const u32 inner = base.template length<kDim + 1>();
    Index<N + 1> lowered = {};
    for_each_number<N + 1>([&](int i) { lowered.at[i] = index.at[i <= kDim ? i : i - 1]; });
    lowered.at[kDim] /= inner;
    lowered.at[kDim + 1] %= inner;
    return lowered;
  }
};

template <int kRowDim, int kColDim, int kPeriod, int kRowsPerStep>
struct Xor {
  static constexpr int kAddedDims = 0;

  template <int I, class Base>
  WB_CONSTEXPR auto length(Base base) const {
    return base.template length<I>();
  }
  template <class Base, int N>
  WB_CONSTEXPR Index<N> lower(Base, Index<N> index) const {
    index.at[kColDim] ^= index.at[kRowDim] / kRowsPerStep % kPeriod;
    return index;
  }
};

}  // namespace transforms

// Lengthens a dimension. The new indices are not contained.
template <int kDim, class Base, class Length>
WB_CONSTEXPR auto pad(Base base, Length length) {
  return Transformed<Base, transforms::Pad<kDim, Length>>{base, {length}};
}

// Splits a dimension into [outer][inner].
template <int kDim, class Base, class Outer, class Inner>
WB_CONSTEXPR auto unmerge(Base base, Outer outer, Inner inner) {
  using Whole = decltype(base.template length<kDim>());
  if constexpr (kIsNumber<Whole> && kIsNumber<Outer> && kIsNumber<Inner>)
    static_assert(Outer::kValue * Inner::kValue == Whole::kValue,
                  "unmerge: the new lengths do not multiply back to the old one");
  else if constexpr (kIsNumber<Whole> && kIsNumber<Outer>)
    static_assert(Whole::kValue % Outer::kValue == 0, "unmerge: outer does not divide the length");
  else if constexpr (kIsNumber<Whole> && kIsNumber<Inner>)
    static_assert(Whole::kValue % Inner::kValue == 0, "unmerge: inner does not divide the length");
  return Transformed<Base, transforms::Unmerge<kDim, Outer, Inner>>{base, {outer, inner}};
}

// Joins a dimension and the next.
template <int kDim, class Base>
WB_CONSTEXPR auto merge(Base base) {
  return Transformed<Base, transforms::Merge<kDim>>{base, {}};
}

// Column c of row r moves to c ^ (r / kRowsPerStep % kPeriod).
template <int kRowDim, int kColDim, int kPeriod, int kRowsPerStep = 1, class Base>
WB_CONSTEXPR auto swizzle(Base base) {
  static_assert(kPeriod > 0 && (kPeriod & (kPeriod - 1)) == 0, "swizzle: period not a power of 2");
  using Cols = decltype(base.template length<kColDim>());
  if constexpr (kIsNumber<Cols>)
    static_assert(Cols::kValue % kPeriod == 0, "swizzle: the period does not divide the row");
  return Transformed<Base, transforms::Xor<kRowDim, kColDim, kPeriod, kRowsPerStep>>{base, {}};
}

// The step that a unit vector takes. Lengths cannot give it, since rows may have gaps. It is a
// true stride only where the descriptor is linear: ask before swizzling, not after.
template <int kDim, class Descriptor>
WB_CONSTEXPR auto stride(Descriptor descriptor) {
  Index<Descriptor::kRank> origin = {}, unit = {};
  unit.at[kDim] = 1;
  return descriptor.offset(unit) - descriptor.offset(origin);
}

}  // namespace wb
