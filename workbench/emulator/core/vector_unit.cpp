#include "vector_unit.hpp"

#include <algorithm>

#include "floats.hpp"

namespace emulator {
namespace {

template <class Change>
void transform(Row& row, Change change) {
  for (u32& lane : row.lane) lane = change(lane);
}

void load_unmodified(const Wave& wave, const Operand& operand, Row* rows) {
  const int count = std::clamp<int>(operand.dwords, 1, kWidestLaneValue);
  if (operand.kind == Operand::vector) {
    std::copy_n(&wave.vgpr[operand.index], count, rows);
  } else if (operand.kind == Operand::lane_id) {
    for (int lane = 0; lane < kLanes; ++lane) rows[0][lane] = lane;
  } else if (operand.kind == Operand::scalar) {
    for (int row = 0; row < count; ++row) broadcast(rows[row], wave.sgpr[operand.index + row]);
  } else {
    for (int row = 0; row < count; ++row) broadcast(rows[row], u32(operand.value >> row % 2 * 32));
  }
}

void choose_halves(const Operand& operand, Row* rows) {
  const int low = operand.halves & 1, high = operand.halves >> 1 & 1;
  if (operand.element_bits == 16)
    transform(rows[0],
              [=](u32 value) { return (value >> 16 * low & 0xffff) | value >> 16 * high << 16; });
  else if (low == high)
    rows[1 - low] = rows[low];
  else
    std::swap(rows[0], rows[1]);
}

void change_signs(const Operand& operand, Row* rows) {
  for (int element = 0; element < (operand.packed ? 2 : 1); ++element) {
    const int position = (element + 1) * operand.element_bits - 1;
    const u32 clear = u32(operand.abs >> element & 1) << position % 32;
    const u32 flip = u32(operand.neg >> element & 1) << position % 32;
    transform(rows[position / 32], [=](u32 value) { return (value & ~clear) ^ flip; });
  }
}

void apply_modifiers(const Operand& operand, Row* rows) {
  if (operand.bits) {
    const int above = 32 - operand.shift - operand.bits, spare = 32 - operand.bits;
    if (operand.rest == Operand::sign_filled)
      transform(rows[0], [=](u32 value) { return u32(i32(value << above) >> spare); });
    else
      transform(rows[0], [=](u32 value) { return value << above >> spare; });
  }
  if (operand.halves != 0b10) choose_halves(operand, rows);
  if (operand.widen == Operand::from_f16)
    transform(rows[0], [](u32 value) { return bits_of(Half::decode(value)); });
  if (operand.widen == Operand::from_bf16)
    transform(rows[0], [](u32 value) { return value << 16; });
  if (operand.abs | operand.neg) change_signs(operand, rows);
}

void permute_first_source(const Wave& wave, const Instruction& instruction, Sources& sources) {
  const Operand& operand = instruction.src[0];
  Row original[kWidestLaneValue];
  Row* permuted = sources.scratch[0];
  load_unmodified(wave, operand, original);
  sources.enabled &= instruction.lanes_enabled;
  for (int lane = 0; lane < wave.size; ++lane) {
    const int from = mapped_lane(wave, instruction, lane);
    if (from < 0 && !instruction.zero_unmapped) sources.enabled &= ~(LaneMask{1} << lane);
    for (int row = 0; row < std::min<int>(operand.dwords, 2); ++row)
      permuted[row][lane] = from < 0 ? 0 : original[row][from];
  }
  apply_modifiers(operand, permuted);
  sources.rows[0] = permuted;
}

void flush_rows(const Row* from, Row* to, int dwords) {
  for (int row = 0; row < std::min(dwords, 2); ++row)
    for (int lane = 0; lane < kLanes; ++lane)
      to[row][lane] = bits_of(flush_subnormal(float_of(from[row][lane])));
}

template <class T>
T scale_and_clamp(const Instruction& instruction, T value) {
  value *= instruction.output_scale;
  return instruction.clamp ? min_number(max_number(value, T{0}), T{1}) : value;
}

template <class Format>
void modify_narrow(const Instruction& instruction, Row& row) {
  transform(row, [&](u32 value) {
    auto half = [&](u32 code) {
      return Format::encode(scale_and_clamp(instruction, Format::decode(code & 0xffff)));
    };
    return half(value) | half(value >> 16) << 16;
  });
}

void apply_output_modifiers(const Instruction& instruction, Row* rows) {
  switch (instruction.result) {
    case Instruction::f16:
      return modify_narrow<Half>(instruction, rows[0]);
    case Instruction::bf16:
      return modify_narrow<Bfloat>(instruction, rows[0]);
    case Instruction::f32:
      for (int row = 0; row < instruction.definition->result_dwords; ++row)
        transform(rows[row], [&](u32 value) {
          return bits_of(scale_and_clamp(instruction, float_of(value)));
        });
      return;
    case Instruction::f64:
      for (int lane = 0; lane < kLanes; ++lane) {
        const double value = std::bit_cast<double>(rows[0][lane] | u64{rows[1][lane]} << 32);
        const u64 bits = std::bit_cast<u64>(scale_and_clamp(instruction, value));
        rows[0][lane] = u32(bits);
        rows[1][lane] = u32(bits >> 32);
      }
      return;
    case Instruction::other:
      return;
  }
}

void write_field(Row& to, Row& value, const Operand& operand, LaneMask enabled) {
  const u32 field = u32(low_bits(operand.bits)) << operand.shift;
  const int spare = 32 - operand.bits, shift = operand.shift;
  if (operand.rest == Operand::sign_filled)
    transform(value, [=](u32 lane) { return u32(i32(lane << spare) >> spare) << shift; });
  else
    transform(value, [=](u32 lane) { return lane << shift & field; });
  blend(to, value, enabled, operand.rest == Operand::preserved ? field : ~0u);
}

void commit(Wave& wave, const Instruction& instruction, Result& result, LaneMask enabled) {
  const Definition& definition = *instruction.definition;
  const Operand &value = instruction.dst[0], &flag = instruction.dst[1];
  if (instruction.clamp || instruction.output_scale != 1)
    apply_output_modifiers(instruction, result.rows);
  if (wave.flush_f32 && instruction.result == Instruction::f32)
    flush_rows(result.rows, result.rows, definition.result_dwords);

  if (value.kind == Operand::scalar)
    wave.write_scalar(value, result.rows[0][0]);
  else if (value.kind == Operand::vector && value.bits)
    write_field(wave.vgpr[value.index], result.rows[0], value, enabled);
  else if (value.kind == Operand::vector)
    for (int row = 0; row < definition.result_dwords; ++row)
      blend(wave.vgpr[value.index + row], result.rows[row], enabled);

  if (flag.kind != Operand::scalar && !definition.writes_exec) return;
  const LaneMask mask = compress_mask(result.rows[definition.result_dwords], wave.size) & enabled;
  if (flag.kind == Operand::scalar) wave.set_mask(flag.index, mask);
  if (definition.writes_exec) wave.set_mask(kExec, mask);
}

inline const Row* fetch_quickly(const Wave& wave, const Operand& operand, Row* scratch) {
  if (operand.plain && operand.kind == Operand::vector) return &wave.vgpr[operand.index];
  if (operand.plain && operand.rows && operand.dwords <= 2) return operand.rows;
  return fetch_operand(wave, operand, scratch);
}

}  // namespace

const Row* fetch_operand(const Wave& wave, const Operand& operand, Row* scratch) {
  if (operand.lane_mask) {
    expand_mask(*scratch, wave.read_scalar(operand));
    return scratch;
  }
  load_unmodified(wave, operand, scratch);
  if (!operand.plain) apply_modifiers(operand, scratch);
  return scratch;
}

int mapped_lane(const Wave& wave, const Instruction& instruction, int lane) {
  const int from = instruction.lane_map.empty() ? lane : instruction.lane_map[lane];
  const bool usable = from >= 0 && (instruction.fetch_inactive || has_lane(wave.exec(), from));
  return usable ? from : -1;
}

void fetch_sources(const Wave& wave, const Instruction& instruction, Sources& sources) {
  sources.enabled = wave.exec();
  for (int index = 0; index < instruction.source_count; ++index)
    sources.rows[index] = fetch_quickly(wave, instruction.src[index], sources.scratch[index]);
  if (!instruction.lane_map.empty()) permute_first_source(wave, instruction, sources);
  for (int index = 0; wave.flush_f32 && index < instruction.source_count; ++index)
    if (instruction.f32_sources >> index & 1) {
      flush_rows(sources.rows[index], sources.scratch[index], instruction.src[index].dwords);
      sources.rows[index] = sources.scratch[index];
    }
}

void execute_vector(Wave& wave, const Instruction& instruction) {
  Sources sources;
  if (instruction.plain && !wave.flush_f32 && wave.exec() == wave.all_lanes()) {
    for (int index = 0; index < instruction.source_count; ++index)
      sources.rows[index] = fetch_quickly(wave, instruction.src[index], sources.scratch[index]);
    return instruction.kernel(sources.rows, &wave.vgpr[instruction.dst[0].index], wave.size);
  }
  Result result;
  fetch_sources(wave, instruction, sources);
  instruction.kernel(sources.rows, result.rows, wave.size);
  commit(wave, instruction, result, sources.enabled);
}

// Both halves read their sources before either writes.
void execute_dual(Wave& wave, const Instruction& instruction) {
  Sources sources;
  Result result;
  fetch_sources(wave, instruction, sources);
  instruction.kernel(sources.rows, result.rows, wave.size);
  execute_vector(wave, *instruction.partner);
  commit(wave, instruction, result, sources.enabled);
}

}  // namespace emulator
