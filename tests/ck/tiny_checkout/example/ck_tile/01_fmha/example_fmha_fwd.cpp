// Where all inputs are ones, so are all outputs. It reads -s and -d.
#include <cstdio>
#include <cstdlib>

#include "fmha_fwd.hpp"

int main(int count, char** words) {
  int rows = 1, depth = 8;
  for (int index = 1; index < count; ++index) {
    std::sscanf(words[index], "-s=%d", &rows);
    std::sscanf(words[index], "-d=%d", &depth);
  }
  const int size = rows * depth;
  _Float16* host = new _Float16[size];
  for (int index = 0; index < size; ++index) host[index] = 1;
  fmha_fwd_args a{1, 1, 1, rows, rows, depth, depth, 1};
  hipMalloc(&a.q_ptr, 2 * size), hipMalloc(&a.o_ptr, 2 * size);
  hipMemcpy(a.q_ptr, host, 2 * size, 1);
  a.k_ptr = a.v_ptr = a.q_ptr;
  a.stride_q = a.stride_k = a.stride_v = a.stride_o = depth;
  if (fmha_fwd({"fp16", false, true}, a, {}) < 0) return std::puts("not supported yet"), -2;
  hipMemcpy(host, a.o_ptr, 2 * size, 2);
  std::printf("s:%d, valid:%c\n", rows, host[0] == 1 && host[size - 1] == 1 ? 'y' : 'n');
}
