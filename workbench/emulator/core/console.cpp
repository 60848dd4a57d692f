#include "console.hpp"

#include <cstddef>
#include <cstdio>
#include <utility>

namespace emulator {
namespace {

constexpr int kPackets = 32;  // one for each wave that a workgroup can have
constexpr u32 kPrintService = 2;
constexpr u64 kMostBytes = 64 << 20;  // of the buffer, and of what one host thread keeps
constexpr int kWidestField = 4096;
constexpr i32 kNoBuffer = -1;  // as the index of a region that no probe should name

template <class T>
T* zeroed(u64 bytes) {
  void* const memory = std::calloc(bytes, 1);
  return memory ? static_cast<T*>(memory) : throw std::bad_alloc();
}

std::string_view take_string(std::span<const u64>& words) {
  std::string_view text(reinterpret_cast<const char*>(words.data()), words.size_bytes());
  text = text.substr(0, text.find('\0'));
  words = words.subspan(std::min(text.size() / 8 + 1, words.size()));
  return text;
}

u64 take_word(std::span<const u64>& words) {
  const u64 word = words.empty() ? 0 : words.front();
  words = words.subspan(!words.empty());
  return word;
}

std::string_view take_any_of(std::string_view& format, const char* characters) {
  const std::string_view taken = format.substr(0, format.find_first_not_of(characters));
  format.remove_prefix(taken.size());
  return taken;
}

// A width or a precision: digits, or a star for an argument.
int take_number(std::string_view& format, std::span<const u64>& arguments) {
  if (format.starts_with('*')) {
    format.remove_prefix(1);
    return std::clamp(i32(take_word(arguments)), -kWidestField, kWidestField);
  }
  int number = 0;
  for (char digit : take_any_of(format, "0123456789"))
    number = std::min(10 * number + digit - '0', kWidestField);
  return number;
}

// The C library is given only conversions that were put together here.
std::string convert(std::string_view& format, std::span<const u64>& arguments) {
  std::string form = std::string("%").append(take_any_of(format, "-+ #0")).append("*.*");
  const int width = take_number(format, arguments);
  const int precision = take_any_of(format, ".").empty() ? -1 : take_number(format, arguments);
  const std::string_view length = take_any_of(format, "hlLjzt");
  const char kind = format.empty() ? '\0' : format.front();
  format.remove_prefix(!format.empty());

  auto printed = [&](const char* size, auto value) {
    form += std::string(size) + kind;
    std::string text(std::max(std::snprintf(nullptr, 0, form.c_str(), width, precision, value), 0),
                     ' ');
    std::snprintf(text.data(), text.size() + 1, form.c_str(), width, precision, value);
    return text;
  };
  auto is_one_of = [&](std::string_view kinds) { return kinds.find(kind) != kinds.npos; };
  if (kind == 's') return printed("", std::string(take_string(arguments)).c_str());
  const u64 word = take_word(arguments);
  if (kind == 'c') return printed("", int(word));
  if (kind == 'p') return printed("", reinterpret_cast<void*>(word));
  if (is_one_of("aAeEfFgG")) return printed("", std::bit_cast<double>(word));
  if (!is_one_of("diouxX")) return {};
  if (length.empty() || length[0] == 'h')
    return printed(length == "hh" ? "hh" : length == "h" ? "h" : "", int(word));
  return printed("ll", static_cast<long long>(word));
}

}  // namespace

std::string format_text(std::string_view format, std::span<const u64> arguments) {
  std::string text;
  for (u64 at; (at = format.find('%')) != format.npos;) {
    text += format.substr(0, at);
    format.remove_prefix(at + 1);
    if (format.starts_with('%'))
      text += '%', format.remove_prefix(1);
    else if (arguments.empty())
      return text;
    else
      text += convert(format, arguments);
  }
  return text += format;
}

// A wave takes a packet from one stack, fills it, puts it on the other, and sleeps until its
// `is_waiting` is cleared. A link is a packet's index in its low bits, and is never zero.
struct Console::Hostcalls {
  u64 headers_address, payloads_address, doorbell_address, free, ready, index_mask;
  alignas(64) u64 doorbell[8];
  struct {
    u64 next, lanes;
    u32 service, is_waiting;
  } headers[kPackets];
  u64 payloads[kPackets][64][8];
};

void Console::attach(Workgroup& group) {
  group_ = &group;
  group.console = this;
  auto& page_in = group.memory->page_in;
  page_in = [this, others = page_in](u64 address, u64 bytes, bool writing) {
    auto is_within = [&](u64 base, u64 size) {
      return address - base < size && bytes <= size - (address - base);
    };
    if (is_within(setup_.hostcall_address, sizeof(Hostcalls))) return open_hostcalls();
    if (is_within(setup_.buffer_address, kMostBytes)) return open_buffer();
    return others(address, bytes, writing);
  };
}

Region Console::open_hostcalls() {
  hostcalls_.reset(zeroed<Hostcalls>(sizeof(Hostcalls)));
  reset_hostcalls();
  return {kNoBuffer, setup_.hostcall_address, sizeof(Hostcalls),
          reinterpret_cast<u8*>(hostcalls_.get()), true};
}

void Console::reset_hostcalls() {
  Hostcalls& calls = *hostcalls_;
  std::memset(&calls, 0, offsetof(Hostcalls, payloads));
  calls.headers_address = setup_.hostcall_address + offsetof(Hostcalls, headers);
  calls.payloads_address = setup_.hostcall_address + offsetof(Hostcalls, payloads);
  calls.doorbell_address = setup_.hostcall_address + offsetof(Hostcalls, doorbell);
  calls.index_mask = kPackets - 1;
  for (int index = 0; index < kPackets; ++index)
    calls.headers[index].next = std::exchange(calls.free, kPackets + index);
  messages_.clear();
  message_count_ = 0;
}

// Its first two words are the bytes used and the bytes that it has.
Region Console::open_buffer() {
  buffer_.reset(zeroed<u32>(kMostBytes));
  buffer_[1] = kMostBytes - 8;
  return {kNoBuffer, setup_.buffer_address, kMostBytes, reinterpret_cast<u8*>(buffer_.get()), true};
}

void Console::answer() {
  if (!hostcalls_) return;
  u64 link = std::exchange(hostcalls_->ready, 0);
  for (int served = 0; link && served < kPackets; ++served) {
    auto& header = hostcalls_->headers[link % kPackets];
    if (header.service != kPrintService)
      throw Fault("the kernel asks the host for service " + std::to_string(header.service) +
                  ", and the emulator has only printf");
    for_each_lane(header.lanes,
                  [&](int lane) { receive(hostcalls_->payloads[link % kPackets][lane]); });
    header.is_waiting = 0;
    link = header.next;
  }
}

// A message comes seven words at a time. Before them, one word says whether it begins or ends,
// how many words count, and its number. That word takes the answer.
void Console::receive(u64* words) {
  const bool begins = words[0] & 1, ends = words[0] & 2;
  const u64 length = words[0] >> 5 & 7, number = begins ? message_count_++ : words[0] >> 8;
  std::vector<u64>& message = messages_[number];
  if (8 * message.size() > kMostBytes / 1024 || messages_.size() > 1 << 16)
    throw Fault("a message to printf is too long, or too many are unfinished");
  message.insert(message.end(), words + 1, words + 1 + length);
  words[0] = number << 8 | (words[0] & 0xfe);
  if (!ends) return;
  std::span<const u64> rest = message;
  const bool is_error = take_word(rest) & 1;
  const std::string_view format = take_string(rest);
  words[0] = print(is_error, format, rest);
  messages_.erase(number);
}

// A record starts with four bytes: its size, whether a hash stands for its format, and its stream.
void Console::end_workgroup() {
  if (hostcalls_) reset_hostcalls();
  if (!buffer_) return;
  const u64 used = std::min<u64>(buffer_[0], kMostBytes - 8);
  u32* const records = &buffer_[2];
  for (u64 at = 0, size; at + 4 <= used; at += size) {
    const u32 control = records[at / 4];
    size = control >> 2;
    if (size < 12 || size % 4 || size > used - at) break;
    std::vector<u64> words((size - 4) / 8);
    std::memcpy(words.data(), &records[at / 4 + 1], 8 * words.size());
    std::span<const u64> rest = words;
    std::string_view format;
    if (control & 2) {
      const auto hash = std::ranges::find(setup_.hashes, take_word(rest));
      if (hash != setup_.hashes.end()) format = setup_.formats.at(hash - setup_.hashes.begin());
    } else {
      format = take_string(rest);
    }
    print(control & 1, format, rest);
  }
  has_dropped |= used > kMostBytes - (64 << 10);
  std::memset(records, 0, used);
  buffer_[0] = 0, buffer_[1] = kMostBytes - 8;
}

u64 Console::print(bool is_error, std::string_view format, std::span<const u64> arguments) {
  const std::string text = format_text(format, arguments);
  if ((printed_bytes_ += text.size() + 1) > kMostBytes) {
    has_dropped = true;
    return text.size();
  }
  if (printed.empty() || printed.back().workgroup != group_->index ||
      printed.back().is_error != is_error)
    printed.push_back({group_->index, is_error});
  printed.back().text += text;
  return text.size();
}

}  // namespace emulator
