#include "bindings/bindings.hpp"

// One more expansion, so that the name is that of the module and not of the macro.
#define DEFINE_MODULE(name) NB_MODULE(name, module)

DEFINE_MODULE(WORKBENCH_MODULE) {
  emulator::bind_definitions(module);
  emulator::bind_launches(module);
}
