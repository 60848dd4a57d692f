#include "monitor/twins.hpp"

#include "isa/shapes.hpp"

namespace emulator {
namespace {

u32* values_of(Wave& wave, int index) {
  return index < kRegisters ? wave.vgpr[index].lane : &wave.sgpr[index - kRegisters];
}

// Gives an instruction's results at once, even where they would pass through the LDS crossbar.
void evaluate(Wave& wave, const Instruction& instruction) {
  if (instruction.definition->flow != Flow::memory) return instruction.execute(wave, instruction);
  Routing routing;
  instruction.definition->route(wave, instruction, routing);
  const Row source = wave.vgpr[instruction.src[0].index];
  for (int lane = 0; lane < wave.size; ++lane)
    if (const int from = routing.from[0][lane]; from != Routing::kKeep)
      wave.vgpr[instruction.dst[0].index][lane] = from < kLanes ? source[from] : 0;
}

}  // namespace

void Twins::check_address(const Wave& wave, const Instruction& instruction) {
  // A tensor copy's addresses are in its first operand. The others have fields that it ignores.
  const bool is_tensor = instruction.definition->pipe == Pipe::tensor;
  const bool is_scalar = is_tensor || instruction.definition->pipe == Pipe::smem;
  if (!is_scalar && !wave.exec()) return;
  for (int source = is_tensor ? 0 : kAddress; source < (is_tensor ? 1 : kSources); ++source)
    for_each_register(instruction.src[source], [&](int index) {
      if (lanes[index] & (index < kRegisters ? wave.exec() : 1))
        report(wave, instruction, reader(wave, instruction, index), Hazard::register_address);
    });
}

// Each conditional branch tests its registers for zero.
void Twins::check_branch(const Wave& wave, const Instruction& instruction) {
  const bool is_conditional = instruction.src[1].is_register();
  const Operand& operand = instruction.src[is_conditional];
  if (operand.kind != Operand::scalar) return;
  const u64 value = wave.read_scalar(operand);
  for (int twin = 0; twin < kTwins; ++twin) {
    u64 other = value;
    Reader from;
    for (int dword = 0; dword < std::min<int>(operand.dwords, 2); ++dword)
      if (const int index = operand.unified_index() + dword; lanes[index]) {
        other ^= u64{difference(index)[twin][0]} << 32 * dword;
        from = reader(wave, instruction, index);
      }
    if (is_conditional ? !other != !value : other != value)
      return report(wave, instruction, from, Hazard::register_branch);
  }
}

// Scalar registers are spilled to some lanes of a vector one, whose others stay unwritten.
bool Twins::routes_only_written(const Wave& wave, const Instruction& instruction) {
  LaneMask differing[kSources] = {};
  for (int source = 0; source < instruction.source_count; ++source) {
    const Operand& operand = instruction.src[source];
    for_each_register(operand, [&](int index) { differing[source] |= lanes[index]; });
    if (differing[source] && (source > 1 || operand.kind == Operand::scalar)) return false;
  }
  Routing routing;
  instruction.definition->route(wave, instruction, routing);
  LaneMask written[2] = {};
  for (int result = 0; result < instruction.definition->result_dwords; ++result)
    for (int lane = 0; lane < wave.size; ++lane) {
      const int from = routing.from[result][lane];
      if (from < Routing::kZero && has_lane(differing[from / kLanes], from % kLanes)) return false;
      written[result] |= LaneMask{from != Routing::kKeep} << lane;
    }
  for (int result = 0; result < instruction.definition->result_dwords; ++result)
    for_each_register(instruction.dst[result], [&](int index) { clear(index, written[result]); });
  return true;
}

void Twins::compute(const Wave& wave, const Instruction& instruction) {
  const Definition& definition = *instruction.definition;
  if (definition.route && routes_only_written(wave, instruction)) return;
  const bool crosses_lanes = definition.route || !instruction.lane_map.empty();
  const LaneMask active =
      crosses_lanes || definition.flow == Flow::matrix ? wave.all_lanes() : wave.exec();
  Reader from;
  for_each_source(instruction, [&](int index) {
    // One that an earlier instruction made is the likelier cause.
    if (lanes[index] & (index < kRegisters ? active : 1) && (!from || readers[index]))
      from = reader(wave, instruction, index);
  });
  const Operand& result = instruction.dst[0];
  if (from || crosses_lanes || (result.bits && result.rest == Operand::preserved))
    return run(const_cast<Wave&>(wave), instruction, from);
  for_each_result(instruction, [&](int index) { clear(index, active); });
}

// Runs the instruction in the wave's own registers, as the wave and as each twin, and puts them
// back.
void Twins::run(Wave& wave, const Instruction& instruction, Reader from) {
  struct Touched {
    int index;
    bool is_result;
    Row before, own;
    Difference after;
  };
  thread_local std::vector<Touched> touched;
  touched.clear();
  auto add = [&](int index, bool is_result) {
    if (std::ranges::find(touched, index, &Touched::index) == touched.end())
      touched.push_back({index, is_result});
  };
  for_each_result(instruction, [&](int index) { add(index, true); });
  for (int index = kExec; instruction.definition->writes_exec && index < kScc; ++index)
    add(kRegisters + index, true);
  for_each_source(instruction, [&](int index) {
    if (lanes[index]) add(index, false);
  });
  auto width = [&](const Touched& one) { return one.index < kRegisters ? wave.size : 1; };
  for (Touched& one : touched) std::copy_n(values_of(wave, one.index), width(one), one.before.lane);

  for (int twin = -1; twin < kTwins; ++twin) {
    for (const Touched& one : touched) {
      if (twin < 0 || !lanes[one.index]) continue;
      u32* const values = values_of(wave, one.index);
      const Row& change = difference(one.index)[twin];
      for_each_lane(lanes[one.index], [&](int lane) { values[lane] ^= change[lane]; });
    }
    evaluate(wave, instruction);
    for (Touched& one : touched) {
      u32* const values = values_of(wave, one.index);
      if (twin < 0) std::copy_n(values, width(one), one.own.lane);
      for (int lane = 0; twin >= 0 && lane < width(one); ++lane)
        one.after[twin][lane] = values[lane] ^ one.own[lane];
      std::copy_n(one.before.lane, width(one), values);
    }
  }

  for (const Touched& one : touched) {
    if (!one.is_result) continue;
    set(one.index, one.after, low_bits(width(one)), from);
    const bool is_exec = one.index >= kRegisters + kExec && one.index < kRegisters + kScc;
    if (!is_exec || !lanes[one.index]) continue;
    report(wave, instruction, from, Hazard::register_branch);
    clear(one.index, 1);
  }
}

}  // namespace emulator
