#include "monitor/banks.hpp"

#include <algorithm>
#include <cstring>

namespace emulator {
namespace {

int phase_cycles(const Row& address, LaneMask lanes, int dwords, int banks) {
  u32 held[64][kLanes];
  u8 depth[64] = {};
  int deepest = 1;
  for_each_lane(lanes, [&](int lane) {
    for (u32 dword = address[lane] / 4, end = dword + dwords; dword < end; ++dword) {
      const int bank = dword % banks;
      u32* const last = held[bank] + depth[bank];
      if (depth[bank] < kLanes && std::find(held[bank], last, dword) == last) {
        *last = dword;
        deepest = std::max<int>(deepest, ++depth[bank]);
      }
    }
  });
  return deepest;
}

BankCost count(const Transfer& transfer) {
  const BankRule& rule = transfer.instruction->bank_rule;
  const Shape& shape = transfer.definition().shape;
  BankCost cost;
  bool misaligned = false;
  for (int piece = 0; piece < shape.pieces; ++piece) {
    const Row& address = transfer.lds_address[piece];
    for (LaneMask phase : rule.phases) {
      cost.cycles += phase_cycles(address, phase & transfer.exec, shape.dwords(), rule.banks);
      ++cost.ideal;
    }
    for_each_lane(transfer.exec, [&](int lane) { misaligned |= address[lane] % rule.alignment; });
  }
  cost.conflicts = cost.cycles - cost.ideal;
  if (misaligned) cost.cycles = std::max<int>(cost.cycles, rule.misaligned_cycles);
  return cost;
}

}  // namespace

BankCost BankCounter::cost(const Transfer& transfer, int lanes) {
  const Instruction& instruction = *transfer.instruction;
  if (last_.size() <= instruction.index) last_.resize(instruction.index + 1);
  auto& last = last_[instruction.index];
  const Row& address = transfer.lds_address[0];
  const u32 origin = address[0] & ~15u;
  Row offsets;
  for (int lane = 0; lane < kLanes; ++lane) offsets[lane] = address[lane] - origin;
  if (!last || last->exec != transfer.exec || std::memcmp(&offsets, &last->offsets, 4 * lanes))
    last = std::make_unique<Pattern>(Pattern{offsets, transfer.exec, count(transfer)});
  return last->cost;
}

}  // namespace emulator
