#include "monitor/recorder.hpp"

#include <algorithm>

namespace emulator {
namespace {

constexpr int kLineBits = 7;
constexpr i32 kComputedBytes = -1, kUnwrittenBytes = -2;

i32 buffer_of(const Wave& wave, Tag tag) {
  const bool is_address = !is_unwritten(tag) && tag > kZeroFill;
  const Region* region = is_address ? wave.group->memory->nearest(tag) : nullptr;
  return region ? region->index : kComputedBytes;
}

}  // namespace

void Recorder::start(const Workgroup& group) {
  steps.assign(group.waves.size(), {});
  lines.assign(group.waves.size(), {});
  visits.assign(group.waves.size(), 0);
}

bool Recorder::before(const Wave& wave, const Instruction& instruction) {
  if (std::ranges::binary_search(options.stops, instruction.index) &&
      visits[wave.id]++ == options.stop_iteration)
    return false;
  if (options.trace) steps[wave.id].push_back({instruction.index});
  if (options.descriptors && instruction.definition->pipe == Pipe::tensor)
    descriptors.emplace_back(instruction.index, wave.id, TensorDescriptor(wave, instruction));
  return true;
}

void Recorder::trace(const Wave& wave, const Transfer& transfer, BankCost cost) {
  Step& step = steps[wave.id].back();
  step.lds_cycles += cost.cycles;
  step.lds_ideal += cost.ideal;
  transfer.for_each_lds_span(
      [&](int, int, u32 address, u32) { step.lds_partitions |= 1u << (address >> 16 & 7); });

  std::vector<u64>& touched = lines[wave.id];
  const u64 first = touched.size();
  auto touch = [&](u64 address, u32 bytes) {
    step.bytes += bytes;
    for (u64 line = address >> kLineBits; bytes && line <= (address + bytes - 1) >> kLineBits;
         ++line)
      if (touched.size() == first || touched.back() != line << kLineBits)
        touched.push_back(line << kLineBits);
  };
  for (const Run& run : transfer.runs) touch(run.address, run.valid);
  if (transfer.space == Transfer::Space::scalar) touch(transfer.address[0], transfer.valid[0]);
  if (transfer.space == Transfer::Space::global)
    for_each_lane(transfer.exec, [&](int lane) {
      const u64 address = transfer.address[lane];
      // The hardware interleaves the lanes' scratch memory dword by dword.
      const u64 interleaved = kPrivateAperture + (u64(wave.id) << 32) +
                              u64{u32(address)} * wave.size + lane * transfer.valid[lane];
      touch(is_private(address) ? interleaved : address, transfer.valid[lane]);
    });
  std::sort(touched.begin() + first, touched.end());
  touched.erase(std::unique(touched.begin() + first, touched.end()), touched.end());
  step.lines += touched.size() - first;
}

void Recorder::note_uses(const Wave& wave, const Transfer& transfer, const Origins& origins) {
  const Definition& definition = transfer.definition();
  const bool reads =
      definition.access == Access::read || definition.access == Access::copy_from_lds;
  const u64 first = lds_uses.size();
  const Run* run = transfer.runs.data();
  // Zero fill belongs to the buffer that the rest of the access came from.
  i32 filled = kComputedBytes;
  for (const Run& copied : transfer.runs)
    if (const i32 buffer = buffer_of(wave, copied.address); buffer >= 0) filled = buffer;
  transfer.for_each_lds_span([&](int lane, int piece, u32 address, u32 bytes) {
    Tag tag = kComputed;
    bool written = true;
    if (reads) {
      written = address < origins.lds.size() && origins.lds_writer[address] >= 0;
      tag = written ? origins.lds[address] : kComputed;
    } else if (transfer.space == Transfer::Space::copy) {
      tag = run->valid ? run->address : kZeroFill;
      ++run;
    } else {
      tag = transfer.tags[(lane * definition.shape.pieces + piece) * bytes];
    }
    if (tag == kZeroFill && filled == kComputedBytes) return;
    const i32 buffer = !written           ? kUnwrittenBytes
                       : tag == kZeroFill ? filled
                                          : buffer_of(wave, tag);
    const u32 high = std::min<u64>(u64{address} + bytes, ~0u);
    auto use = std::ranges::find(lds_uses.begin() + first, lds_uses.end(), buffer, &LdsUse::buffer);
    if (use == lds_uses.end()) {
      lds_uses.push_back(
          {transfer.instruction->index, u32(wave.id), wave.barriers_passed, buffer, address, high});
    } else {
      use->low = std::min(use->low, address);
      use->high = std::max(use->high, high);
    }
  });
}

void Recorder::issued(const Wave& wave, const Transfer& transfer, BankCost cost,
                      const Origins* origins) {
  if (options.trace) trace(wave, transfer, cost);
  if (options.lds_uses && origins) note_uses(wave, transfer, *origins);
  if (options.addresses_of == transfer.instruction->index)
    transfer.for_each_lds_span([&](int lane, int piece, u32 address, u32) {
      addresses.push_back({u32(wave.id), u32(wave.steps), u32(lane), u32(piece), address});
    });
}

}  // namespace emulator
