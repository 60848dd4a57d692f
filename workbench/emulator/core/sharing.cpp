#include "sharing.hpp"

#include "global_access.hpp"

namespace emulator {
namespace {

// Its bytes follow it.
struct Input {
  u64 step, address;
  u32 wave, bytes;
};

Input input_at(std::string_view logged) {
  Input input;
  std::memcpy(&input, logged.data(), sizeof input);
  return input;
}

// Whether an atomic leaves its first lane's value as it is, as one that only polls does.
bool only_looks(const GlobalAccess& access) {
  const Transfer& transfer = access.transfer;
  const Shape& shape = transfer.definition().shape;
  const int lane = std::countr_zero(transfer.exec), dwords = shape.dwords();
  auto operand = [&](int which) {
    const Row* rows = transfer.data + which * dwords;
    return rows[0][lane] | (dwords > 1 ? u64{rows[1][lane]} << 32 : 0);
  };
  u64 old = 0;
  std::memcpy(&old, access.spans.front().host, std::min<u32>(shape.bytes, access.spans[0].bytes));
  return shape.combine(old, operand(0), operand(1)) == old;
}

}  // namespace

void Sharing::start(bool logs) {
  logs_ = logs;
  inputs.clear();
  depends_on_others = false;
  delay = 0;
}

void Sharing::replay(std::string_view logged) {
  for (; !logged.empty(); logged.remove_prefix(sizeof(Input) + input_at(logged).bytes))
    to_replay_.at(input_at(logged).wave).push_back(logged);
  std::ranges::for_each(to_replay_, std::ranges::reverse);
}

void Sharing::before(const GlobalAccess& access) {
  Workgroup& group = *access.wave.group;
  for (auto& logged = to_replay_[access.wave.id]; !logged.empty(); logged.pop_back()) {
    const Input input = input_at(logged.back());
    if (input.step > access.wave.steps) return;
    u8* const host = group.memory->resolve(input.address, input.bytes, true);
    group.undo->save(host, input.bytes);
    std::memcpy(host, logged.back().data() + sizeof input, input.bytes);
  }
}

void Sharing::after_checks(const GlobalAccess& access) {
  if (!logs_) return;
  const bool synchronises = access.is_coherent || access.is_atomic;
  const bool loads = access.reads && access.returns_value();
  depends_on_others |= access.wave.state == Wave::State::polling;
  if (!access.writes && !synchronises && !depends_on_others) return;
  for (const GlobalSpan& span : access.spans) {
    const Region& region = access.wave.group->memory->holding(span.address);
    if (!region.is_shared()) return;
    std::atomic<bool>& is_written = exchange.is_written[region.index % exchange.is_written.size()];
    if (loads && is_written) {
      depends_on_others = true;
      const Input input{access.wave.steps, span.address, u32(access.wave.id), span.bytes};
      if ((exchange.room_for_inputs -= sizeof input + span.bytes) >= 0) {
        const u8* const header = reinterpret_cast<const u8*>(&input);
        inputs.insert(inputs.end(), header, header + sizeof input);
        inputs.insert(inputs.end(), span.host, span.host + span.bytes);
      }
    }
    if (access.writes && !is_written) is_written = true;
  }
  if (synchronises && !access.spans.empty() && !access.transfer.definition().shape.is_float)
    pass_time(access);
}

// A load waits for the store that it reads. An atomic that changes its value, such as a ticket's,
// could have come in any order, and waits for none.
void Sharing::pass_time(const GlobalAccess& access) {
  const u64 workgroup = access.wave.group->index, now = access.wave.steps + delay;
  const u64 address = access.spans.front().address;
  if (access.writes && !(access.is_atomic && only_looks(access))) {
    Exchange::Signal& signal = exchange.signals[address];
    if (!access.is_atomic || signal.time < now) signal = {workgroup, now};
  } else if (const auto found = exchange.signals.find(address); found != exchange.signals.end()) {
    const auto [sender, time] = found->second;
    if (sender != workgroup && time > now) delay += time - now;
  }
}

}  // namespace emulator
