// float4, int2 and their kin, with HIP's sizes and alignments.
#pragma once

template <class T, int N>
struct wb_vector;
template <class T>
struct alignas(2 * sizeof(T)) wb_vector<T, 2> {
  T x, y;
};
template <class T>
struct wb_vector<T, 3> {
  T x, y, z;
};
template <class T>
struct alignas(4 * sizeof(T)) wb_vector<T, 4> {
  T x, y, z, w;
};

#define WB_VECTOR_OPERATOR(op)                                                          \
  template <class T, int N>                                                             \
  constexpr wb_vector<T, N>& operator op## = (wb_vector<T, N> & a, wb_vector<T, N> b) { \
    a.x op## = b.x, a.y op## = b.y;                                                     \
    if constexpr (N > 2) a.z op## = b.z;                                                \
    if constexpr (N > 3) a.w op## = b.w;                                                \
    return a;                                                                           \
  }                                                                                     \
  template <class T, int N>                                                             \
  constexpr wb_vector<T, N>& operator op## = (wb_vector<T, N> & a, decltype(T()) b) {   \
    return a op## = wb_splat<T, N>(b);                                                  \
  }                                                                                     \
  template <class T, int N, class Other>                                                \
  constexpr wb_vector<T, N> operator op(wb_vector<T, N> a, Other b) {                   \
    return a op## = b;                                                                  \
  }                                                                                     \
  template <class T, int N>                                                             \
  constexpr wb_vector<T, N> operator op(decltype(T()) a, wb_vector<T, N> b) {           \
    return wb_splat<T, N>(a) op b;                                                      \
  }
template <class T, int N>
constexpr wb_vector<T, N> wb_splat(T value) {
  wb_vector<T, N> all{value, value};
  if constexpr (N > 2) all.z = value;
  if constexpr (N > 3) all.w = value;
  return all;
}
WB_VECTOR_OPERATOR(+)
WB_VECTOR_OPERATOR(-)
WB_VECTOR_OPERATOR(*)
WB_VECTOR_OPERATOR(/)
#undef WB_VECTOR_OPERATOR
template <class T, int N>
constexpr wb_vector<T, N> operator-(wb_vector<T, N> a) {
  return a * T(-1);
}

#define WB_VECTORS(name, T)                                             \
  using name##2 = wb_vector<T, 2>;                                      \
  using name##3 = wb_vector<T, 3>;                                      \
  using name##4 = wb_vector<T, 4>;                                      \
  constexpr name##2 make_##name##2(T x, T y) { return {x, y}; }         \
  constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
  constexpr name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
WB_VECTORS(char, char)
WB_VECTORS(uchar, unsigned char)
WB_VECTORS(short, short)
WB_VECTORS(ushort, unsigned short)
WB_VECTORS(int, int)
WB_VECTORS(uint, unsigned)
WB_VECTORS(long, long)
WB_VECTORS(ulong, unsigned long)
WB_VECTORS(longlong, long long)
WB_VECTORS(ulonglong, unsigned long long)
WB_VECTORS(float, float)
WB_VECTORS(double, double)
#undef WB_VECTORS
