// Calls one of CK's dispatchers with fields that are given by name, as NAME=VALUE.
// It follows CK's own text, which defines the structs. A checkout may lack any of the fields.
#pragma once

#include <cstdint>
#include <cstdio>
#include <string>
#include <type_traits>

const char* wb_value(const char* name);  // null if it was not given

template <class Field>
void wb_assign(Field& field, const char* name) {
  const char* text = wb_value(name);
  if (!text) return;
  if constexpr (std::is_same_v<Field, std::string>) {
    field = text;
  } else if constexpr (std::is_pointer_v<Field>) {
    field = reinterpret_cast<Field>(std::stoull(text));
  } else if constexpr (std::is_floating_point_v<Field>) {
    field = std::stod(text);
  } else if constexpr (requires { Field::bf16; }) {
    field = std::string(text) == "bf16" ? Field::bf16 : Field::fp16;
  } else {
    field = static_cast<Field>(std::stoll(text));
  }
  std::printf("wb-took %s\n", name);
}

template <class Struct>
Struct wb_filled() {
  Struct fields{};
#define WB_FIELD(name) \
  if constexpr (requires { fields.name; }) wb_assign(fields.name, #name);
  WB_FIELDS
#undef WB_FIELD
  return fields;
}

template <class Traits, class Arguments, class Config>
bool wb_call(float (*dispatcher)(Traits, Arguments, const Config&)) {
  auto traits = wb_filled<std::remove_cvref_t<Traits>>();
  auto arguments = wb_filled<std::remove_cvref_t<Arguments>>();
  return dispatcher(traits, arguments, Config{}) >= 0;
}

// The form of v3, which has no traits.
template <class Result, class Arguments, class Config>
bool wb_call(Result (*dispatcher)(const Arguments&, const Config&)) {
  return dispatcher(wb_filled<Arguments>(), Config{}).first;
}

bool wb_dispatch() { return wb_call(WB_DISPATCHER); }

// What CK asks of the device. These need HIP's own struct, so they are not in recorder.cpp.
extern "C" hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int) {
  *properties = {};
  std::snprintf(properties->gcnArchName, sizeof properties->gcnArchName, "%s",
                wb_value("wb_target"));
  properties->multiProcessorCount = std::stoi(wb_value("wb_compute_units"));
  properties->warpSize = std::stoi(wb_value("wb_wave_size"));
  return hipSuccess;
}
