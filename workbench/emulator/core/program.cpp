#include "program.hpp"

#include <algorithm>

#include "isa/families.hpp"
#include "vector_unit.hpp"

namespace emulator {
namespace {

Table build_table(const Features& features) {
  Table table;
  for (auto define :
       {define_control, define_scalar, define_integer, define_float, define_compare, define_convert,
        define_cross_lane, define_matrix, define_lds, define_global, define_tensor})
    define(table, features);
  return table;
}

void refuse(Wave&, const Instruction& instruction) { throw Fault(instruction.refusal); }

// Runs an instruction whose register numbers M0 offsets.
void execute_indexed(Wave& wave, const Instruction& instruction) {
  Instruction moved = instruction;
  Operand* operands[] = {&moved.src[0], &moved.src[1], &moved.src[2], &moved.dst[0]};
  const u32 offset = wave.sgpr[kM0] & (wave.features().banked_registers ? 0x3ff : 0xff);
  for (int position = 0; position < 4; ++position) {
    Operand& operand = *operands[position];
    if (!(instruction.indexed >> position & 1) || operand.kind != Operand::vector) continue;
    operand.index += offset;
    if (operand.index >= kRegisters) throw Fault("the register index in M0 is out of range");
  }
  moved.definition->execute(wave, moved);
}

bool is_whole(const Operand& operand) {
  return !operand.lane_mask && !operand.bits && operand.widen == Operand::as_is &&
         operand.halves == 0b10 && !operand.abs && !operand.neg;
}

void require(bool condition, const char* what) {
  if (!condition) throw std::invalid_argument(what);
}

void validate(const Operand& operand) {
  require(operand.kind <= Operand::lane_id, "unknown operand kind");
  require(operand.dwords <= kWidestOperand && operand.index + operand.dwords <= kRegisters &&
              operand.index < kRegisters,
          "register out of range");
  require(operand.shift < 32 && operand.bits < 32 && operand.shift + operand.bits <= 32,
          "bit field out of range");
  require(operand.element_bits == 16 || operand.element_bits == 32 || operand.element_bits == 64,
          "unknown element size");
}

void validate(const Instruction& instruction) {
  require(instruction.lane_map.empty() || instruction.lane_map.size() == kLanes,
          "a lane map has 64 entries");
  for (i8 lane : instruction.lane_map) require(lane < kLanes, "lane out of range");
  const BankRule& rule = instruction.bank_rule;
  require(rule.phases.empty() || (rule.banks > 0 && rule.banks <= 64 && rule.alignment > 0),
          "unknown bank rule");
}

}  // namespace

const Table& instruction_table(const Features& features) {
  static std::map<Features, Table> tables;  // Python's lock guards it.
  if (!tables.contains(features)) tables[features] = build_table(features);
  return tables[features];
}

void Program::link(Instruction& instruction) {
  if (!instruction.definition) {
    static const Definition nothing;
    instruction.definition = &nothing;
    instruction.execute = refuse;
    return;
  }
  validate(instruction);
  auto prepare = [&](Operand& operand) {
    validate(operand);
    operand.plain = is_whole(operand);
    if (operand.kind == Operand::vector)
      vector_registers = std::max(vector_registers, operand.index + operand.dwords);
    if (operand.kind == Operand::constant) {
      std::vector<Row>& rows = constants[operand.value];
      rows.resize(2);
      broadcast(rows[0], u32(operand.value));
      broadcast(rows[1], u32(operand.value >> 32));
      operand.rows = rows.data();
    }
  };
  std::ranges::for_each(instruction.dst, prepare);
  std::ranges::for_each(instruction.src, prepare);

  const Definition& definition = *instruction.definition;
  for (const Slot& slot : definition.slots)
    if (!slot.output) {
      instruction.source_count = std::max<int>(instruction.source_count, slot.position + 1);
      require(slot.dwords <= 2 || instruction.src[slot.position].dwords == slot.dwords ||
                  instruction.src[slot.position].kind == Operand::absent,
              "operand of the wrong width");
    }
  has_atomics |= definition.access == Access::atomic;
  const bool saturates = instruction.clamp && definition.saturating;
  instruction.kernel = saturates ? definition.saturating : definition.kernel;
  instruction.clamp &= !saturates;
  const Operand& result = instruction.dst[0];
  instruction.plain = result.kind == Operand::vector && result.plain && !instruction.clamp &&
                      instruction.output_scale == 1 && instruction.lane_map.empty() &&
                      !instruction.dst[1].lane_mask && !definition.writes_exec;
  instruction.execute = instruction.indexed ? execute_indexed : definition.execute;
  if (instruction.partner) {
    require(instruction.kernel && instruction.partner->kernel, "not a dual instruction");
    instruction.execute = execute_dual;
  }
}

u32 Program::index_at(u64 pc) const {
  const auto last = instructions.end() - 1;
  const auto found = std::ranges::lower_bound(instructions.begin(), last, pc, {}, &Instruction::pc);
  if (found == last || found->pc != pc)
    throw Fault("a jump leads to an address where no instruction starts");
  return found->index;
}

}  // namespace emulator
