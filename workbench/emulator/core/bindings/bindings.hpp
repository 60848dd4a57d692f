// The core's face to Python. Only plain values and byte strings cross it.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "program.hpp"

namespace emulator {

namespace nb = nanobind;

void bind_definitions(nb::module_& module);
void bind_launches(nb::module_& module);

const char* queue_name(Queue queue);

// Sets `field` if the dict has the key.
template <class T>
void take(const nb::dict& fields, const char* key, T& field) {
  if (!fields.contains(key)) return;
  if constexpr (std::is_enum_v<T>)
    field = T(nb::cast<u8>(fields[key]));
  else
    field = nb::cast<T>(fields[key]);
}

}  // namespace emulator
