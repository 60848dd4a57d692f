// Hands the instruction table to the decoder, and takes the decoded program back.
#include <algorithm>

#include "bindings/bindings.hpp"

namespace emulator {
namespace {

constexpr const char* kPipes[] = {"salu",   "smem",   "valu", "trans",   "matrix", "lds", "vmem",
                                  "tensor", "branch", "wait", "barrier", "nop",    "misc"};
constexpr const char* kAccesses[] = {"none",   "read",        "write",
                                     "atomic", "copy_to_lds", "copy_from_lds"};
constexpr const char* kFlows[] = {"none", "mix", "move", "permute", "route", "matrix", "memory"};
constexpr const char* kScopes[] = {"wave", "compute_unit", "shader_engine", "device", "system"};
constexpr const char* kReuses[] = {"regular", "non_temporal", "high_priority", "last_use",
                                   "write_back"};

template <class Enum, int kCount>
Enum named(const char* const (&names)[kCount], nb::handle name) {
  const auto found = std::find(names, names + kCount, nb::cast<std::string>(name));
  if (found == names + kCount) throw std::invalid_argument("unknown name of an enumerator");
  return Enum(found - names);
}

// From a Target.features, which raises for a name that it does not know.
Features read_features(nb::handle given) {
  auto has = [&](const char* name) {
    return nb::cast<bool>(given.attr("__contains__")(given.type().attr(name)));
  };
  return {.mfma = has("MFMA"),
          .wmma = has("WMMA"),
          .xf32_matrix = has("XF32_MATRIX"),
          .deep_matrix = has("DEEP_MATRIX"),
          .fnuz_fp8 = has("FNUZ_FP8"),
          .scaled_conversions = has("SCALED_CONVERSIONS"),
          .ordered_copies = has("ORDERED_COPIES"),
          .scattered_copies = has("SCATTERED_COPIES"),
          .tensor_copies = has("TENSOR_COPIES"),
          .global_transposing_loads = has("GLOBAL_TRANSPOSING_LOADS"),
          .banked_registers = has("BANKED_REGISTERS"),
          .half_registers = has("HALF_REGISTERS"),
          .ids_in_trap_registers = has("IDS_IN_TRAP_REGISTERS"),
          .sized_mnemonics = has("SIZED_MNEMONICS"),
          .store_counter = has("STORE_COUNTER"),
          .signed_offsets = has("SIGNED_OFFSETS"),
          .wide_buffers = has("WIDE_BUFFERS"),
          .wide_lds_base = has("WIDE_LDS_BASE"),
          .unmarked_group_scope = has("UNMARKED_GROUP_SCOPE")};
}

CachePolicy read_cache_policy(nb::handle policy) {
  auto flag = [&](const char* name) { return nb::cast<bool>(policy.attr(name)); };
  return {.scope = named<Scope>(kScopes, policy.attr("scope")),
          .near = named<Reuse>(kReuses, policy.attr("near")),
          .far = named<Reuse>(kReuses, policy.attr("far")),
          .writes_back = flag("writes_back"),
          .invalidates = flag("invalidates"),
          .deferred = flag("deferred"),
          .non_volatile = flag("non_volatile")};
}

nb::dict describe(const Definition& definition) {
  nb::list slots;
  for (const Slot& slot : definition.slots)
    slots.append(nb::make_tuple(slot.output, slot.position, slot.type, slot.dwords, slot.given,
                                slot.msb_field));
  const MatrixShape& matrix = definition.matrix;
  nb::dict fields;
  fields["slots"] = slots;
  fields["pipe"] = kPipes[int(definition.pipe)];
  fields["queue"] = queue_name(definition.queue);
  fields["access"] = kAccesses[int(definition.access)];
  fields["flow"] = kFlows[int(definition.flow)];
  fields["syntax"] = definition.syntax;
  fields["lane_bytes"] = definition.shape.bytes;
  fields["pieces"] = definition.shape.pieces;
  fields["matrix"] = nb::make_tuple(matrix.size, matrix.size, matrix.depth, matrix.bits);
  fields["matrix_blocks"] = matrix.blocks;
  fields["saturates"] = definition.saturating != nullptr;
  fields["keeps_half"] = definition.keeps_half;
  fields["writes_exec"] = definition.writes_exec;
  return fields;
}

nb::dict definitions(nb::handle features) {
  nb::dict described;
  for (const auto& [mnemonic, definition] : instruction_table(read_features(features)))
    described[mnemonic.c_str()] = describe(definition);
  return described;
}

// The fields come in the order of emulator/operands.py's Operand.
Operand read_operand(nb::handle fields) {
  const auto value = nb::cast<std::array<u64, 14>>(fields);
  if (value[1] >= kRegisters || value[2] > kWidestOperand)
    throw std::invalid_argument("register out of range");
  return {.kind = Operand::Kind(value[0]),
          .index = u16(value[1]),
          .dwords = u8(value[2]),
          .lane_mask = bool(value[4]),
          .shift = u8(value[5]),
          .bits = u8(value[6]),
          .rest = Operand::Rest(value[7]),
          .widen = Operand::Widen(value[8]),
          .element_bits = u8(value[9]),
          .packed = bool(value[10]),
          .halves = u8(value[11]),
          .abs = u8(value[12]),
          .neg = u8(value[13]),
          .value = value[3]};
}

template <class T, int kCount>
void take_array(const nb::dict& fields, const char* key, T (&to)[kCount]) {
  if (fields.contains(key)) std::ranges::copy(nb::cast<std::array<T, kCount>>(fields[key]), to);
}

void read_modifiers(const nb::dict& fields, Instruction& instruction) {
  take(fields, "result", instruction.result);
  take(fields, "f32_sources", instruction.f32_sources);
  take(fields, "clamp", instruction.clamp);
  take(fields, "output_scale", instruction.output_scale);
  take(fields, "lane_map", instruction.lane_map);
  take(fields, "lanes_enabled", instruction.lanes_enabled);
  take(fields, "zero_unmapped", instruction.zero_unmapped);
  take(fields, "fetch_inactive", instruction.fetch_inactive);
  take(fields, "offset", instruction.offset);
  take(fields, "offset1", instruction.offset1);
  take(fields, "offen", instruction.offen);
  take(fields, "idxen", instruction.idxen);
  take(fields, "scale_offset", instruction.scale_offset);
  take(fields, "indexed", instruction.indexed);
  take(fields, "cbsz", instruction.cbsz);
  take(fields, "abid", instruction.abid);
  take(fields, "blgp", instruction.blgp);
  take_array(fields, "format", instruction.format);
  take_array(fields, "scale_format", instruction.scale_format);
  take_array(fields, "upper_scales", instruction.upper_scales);
  take_array(fields, "wait", instruction.wait);
  take(fields, "phases", instruction.bank_rule.phases);
  take(fields, "banks", instruction.bank_rule.banks);
  take(fields, "alignment", instruction.bank_rule.alignment);
  take(fields, "misaligned_cycles", instruction.bank_rule.misaligned_cycles);
  if (fields.contains("cache_policy"))
    instruction.cache_policy = read_cache_policy(fields["cache_policy"]);
}

void read_instruction(Program& program, const nb::dict& fields, Instruction& instruction) {
  take(fields, "refusal", instruction.refusal);
  if (instruction.refusal.empty()) {
    instruction.definition =
        &instruction_table(program.features).at(nb::cast<std::string>(fields["name"]));
    for (const Slot& slot : instruction.definition->slots)
      (slot.output ? instruction.dst : instruction.src)[slot.position] =
          read_operand(fields[slot.output ? "dst" : "src"][slot.position]);
    read_modifiers(fields, instruction);
    if (fields.contains("partner")) {
      Instruction& partner = program.partners.emplace_back();
      partner.index = instruction.index;
      read_instruction(program, nb::cast<nb::dict>(fields["partner"]), partner);
      instruction.partner = &partner;
    }
  }
  program.link(instruction);
}

// Each entry is (pc, size, the index that it branches to, its fields).
void build(Program* program, nb::handle features, int wave_size,
           const std::array<int, kQueues>& capacity, const nb::list& entries) {
  if ((wave_size != 32 && wave_size != 64) || entries.size() >= 1 << 24)
    throw std::invalid_argument("unknown wave size, or too many instructions");
  Program built{read_features(features), wave_size};
  std::ranges::copy(capacity, built.capacity);
  built.instructions.resize(entries.size() + 1);
  for (u32 index = 0; index < entries.size(); ++index) {
    Instruction& instruction = built.instructions[index];
    const nb::handle entry = entries[index];
    instruction.index = index;
    instruction.pc = nb::cast<u64>(entry[0]);
    instruction.size = nb::cast<u32>(entry[1]);
    instruction.target = std::min<u64>(nb::cast<u32>(entry[2]), entries.size());
    read_instruction(built, nb::cast<nb::dict>(entry[3]), instruction);
  }
  Instruction& end = built.instructions.back();
  end.index = entries.size();
  end.refusal = "the wave ran outside the kernel's code";
  built.link(end);
  new (program) Program(std::move(built));
}

}  // namespace

const char* queue_name(Queue queue) {
  constexpr const char* kNames[] = {"none", "ds", "scalar", "load", "store", "async", "tensor"};
  return kNames[int(queue)];
}

void bind_definitions(nb::module_& module) {
  module.def("definitions", definitions);
  nb::class_<Program>(module, "Program").def("__init__", build);
}

}  // namespace emulator
