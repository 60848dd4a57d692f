// A kernel's printf. It leaves records in the buffer that HIP's runtime gives to code built with
// -mprintf-kind=buffered, and that the runtime prints once the kernel has ended.
#pragma once

#include <stdint.h>

// The buffer starts with the bytes used and the bytes that it has. clang knows this by its name.
extern "C" WB_BUILTIN __attribute__((address_space(1))) void* __printf_alloc(uint32_t bytes) {
#ifdef WB_CODE_OBJECT_V4
  constexpr int kHiddenArgument = 3;
#else
  constexpr int kHiddenArgument = 9;
#endif
  using Hidden = const __attribute__((address_space(4))) uint64_t*;
  auto* buffer = (uint32_t*)((Hidden)__builtin_amdgcn_implicitarg_ptr())[kHiddenArgument];
  uint32_t used = __hip_atomic_load(buffer, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  do {
    if (used + bytes + 8 > buffer[1]) return nullptr;
  } while (!__hip_atomic_compare_exchange_weak(buffer, &used, used + bytes, __ATOMIC_RELAXED,
                                               __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT));
  return (__attribute__((address_space(1))) char*)(buffer + 2) + used;
}

// Goes through a format and its arguments twice: to count their bytes, and to write them.
template <bool kWrites>
struct wb_print_record {
  const char* format;
  char* start;
  uint32_t size = 4;
  bool is_in_conversion = false;

  WB_BUILTIN void add_text(const char* text) {
    do {
      if (kWrites) start[size] = *text;
      ++size;
    } while (*text++);
    size = (size + 3) / 8 * 8 + 4;
  }
  template <class T>
  WB_BUILTIN void add_word(T word) {
    if (kWrites) __builtin_memcpy(__builtin_assume_aligned(start + size, 4), &word, 8);
    size += 8;
  }
  // The letter of the conversion that takes the next argument, or a star.
  WB_BUILTIN char next_conversion() {
    for (; const char c = *format; ++format) {
      const bool is_length = c == 'h' || c == 'l' || c == 'L' || c == 'j' || c == 'z' || c == 't';
      if (c == '%') {
        is_in_conversion = !is_in_conversion;
      } else if (is_in_conversion && (c == '*' || (c >= 'A' && !is_length))) {
        is_in_conversion = c == '*';
        return *format++;
      }
    }
    return 0;
  }
  template <class T>
  WB_BUILTIN void add(T value) {
    const char conversion = next_conversion();
    if constexpr (__is_pointer(T) || __is_same(T, decltype(nullptr))) {
      if (conversion == 's') return add_text(value ? (const char*)value : "(null)");
      add_word((uint64_t)value);
    } else if constexpr (__is_floating_point(T)) {
      add_word(double(value));
    } else {
      add_word((int64_t)value);
    }
  }
  template <class... Arguments>
  WB_BUILTIN uint32_t add_all(Arguments... arguments) {
    add_text(format);
    (add(arguments), ...);
    return size;
  }
};

template <class... Arguments>
WB_BUILTIN int wb_print(bool to_stderr, const char* format, Arguments... arguments) {
  const uint32_t size = wb_print_record<false>{format}.add_all(arguments...);
  char* const start = (char*)__printf_alloc(size);
  if (!start) return -1;
  *(uint32_t*)start = size << 2 | to_stderr;
  wb_print_record<true>{format, start}.add_all(arguments...);
  // Never run: it makes clang say in the metadata that the kernel needs the buffer.
  if (bool announces = false; announces) __builtin_printf("");
  return 0;
}
