// The host's side of a kernel's printf, in both of the ways that ROCm has: a hostcall, which the
// wave waits for, and a buffer, which is read afterwards.
//
// Each workgroup finds these fresh and its own, at the same address. So it runs alike whatever
// else runs, and a replay retraces it. The layouts are those of ROCm/clr, in rocclr/device.
#pragma once

#include <cstdlib>
#include <span>
#include <string>
#include <unordered_map>

#include "wave.hpp"

namespace emulator {

struct ConsoleSetup {
  u64 hostcall_address = 0, buffer_address = 0;
  std::vector<u64> hashes;  // of the formats, which the buffer gives in their place
  std::vector<std::string> formats;
};

struct Printed {
  u64 workgroup = 0;
  bool is_error = false;  // stderr, not stdout
  std::string text;
};

// Formats as C's printf does. Each argument takes a word, and a string as many as its bytes fill.
std::string format_text(std::string_view format, std::span<const u64> arguments);

class Console {
 public:
  explicit Console(const ConsoleSetup& setup) : setup_(setup) {}

  // Its memory is made only if the kernel reaches for it.
  void attach(Workgroup& group);
  // Serves the hostcalls that waves are waiting for.
  void answer();
  // Reads the buffer, and leaves both as new.
  void end_workgroup();

  std::vector<Printed> printed;
  bool has_dropped = false;

 private:
  struct Hostcalls;
  struct Free {
    void operator()(void* memory) const { std::free(memory); }
  };

  Region open_hostcalls();
  Region open_buffer();
  void reset_hostcalls();
  void receive(u64* words);
  u64 print(bool is_error, std::string_view format, std::span<const u64> arguments);

  const ConsoleSetup& setup_;
  const Workgroup* group_ = nullptr;
  std::unique_ptr<Hostcalls, Free> hostcalls_;
  std::unique_ptr<u32[], Free> buffer_;
  std::unordered_map<u64, std::vector<u64>> messages_;  // unfinished, by number
  u64 message_count_ = 0, printed_bytes_ = 0;
};

}  // namespace emulator
