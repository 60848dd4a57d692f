#include "bindings/bindings.hpp"

namespace {

// The SIMD levels that this CPU can run, best first.
std::vector<std::string> host_levels() {
  std::vector<std::string> levels;
#ifdef __x86_64__
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi2");
  if (avx2 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl"))
    levels.push_back("avx512");
  if (avx2) levels.push_back("avx2");
#endif
  levels.push_back("plain");
  return levels;
}

}  // namespace

// One more expansion, so that the name is that of the module and not of the macro.
#define DEFINE_MODULE(name) NB_MODULE(name, module)

DEFINE_MODULE(WORKBENCH_MODULE) {
  module.def("host_levels", host_levels);
  emulator::bind_definitions(module);
  emulator::bind_launches(module);
}
