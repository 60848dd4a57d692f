#include "bindings/bindings.hpp"

// One more expansion, so that the name is that of the module and not of the macro.
#define DEFINE_MODULE(name) NB_MODULE(name, module)

DEFINE_MODULE(WORKBENCH_MODULE) {
  // A script's globals outlive the interpreter once Triton holds them, and so do its programs.
  nanobind::set_leak_warnings(false);
  emulator::bind_definitions(module);
  emulator::bind_launches(module);
}
