#include "monitor/tags.hpp"

#include <algorithm>
#include <optional>

#include "isa/block_scales.hpp"
#include "isa/matrix.hpp"
#include "vector_unit.hpp"

namespace emulator {
namespace {

int slot_of(const Operand& operand, int byte) { return operand.unified_index() + byte / 4; }

int lane_of(const Operand& operand, int lane) { return operand.kind == Operand::vector ? lane : 0; }

// The bytes of a source that its lane kernel reads.
int width_of(const Operand& operand) {
  if (operand.element_bits == 16 && !operand.packed) return 2;
  return 4 * std::min<int>(operand.dwords, kWidestLaneValue);
}

u8& byte_of(Row* rows, int lane, int byte) {
  return reinterpret_cast<u8*>(&rows[byte / 4][lane])[byte % 4];
}

}  // namespace

// The tags of an ALU result. With none, the result is all computed.
struct RegisterTags::Update {
  LaneMask lanes = 0;
  int width = 0;
  std::vector<Tag> tags;
  std::optional<std::array<Tag, kLanes>> compared;

  Tag& at(int lane, int byte) { return tags[lane * width + byte]; }
};

void RegisterTags::reset() {
  for (auto& bytes : registers_) bytes.reset();
  compared_.clear();
}

Tag RegisterTags::get(const Operand& operand, int lane, int byte) const {
  if (!operand.is_register()) return kComputed;
  const auto& bytes = registers_[slot_of(operand, byte)];
  return bytes ? (*bytes)[lane_of(operand, lane)][byte % 4] : kComputed;
}

void RegisterTags::set(const Operand& operand, int lane, int byte, Tag tag) {
  if (!operand.is_register()) return;
  auto& bytes = registers_[slot_of(operand, byte)];
  if (!bytes && tag) bytes = std::make_unique<Bytes>();
  if (bytes) (*bytes)[lane_of(operand, lane)][byte % 4] = tag;
}

bool RegisterTags::any(const Operand& operand) const {
  for (int dword = 0; operand.is_register() && dword < operand.dwords; ++dword)
    if (registers_[slot_of(operand, 4 * dword)]) return true;
  return false;
}

void RegisterTags::clear(const Operand& operand, LaneMask lanes, const Wave& wave) {
  for (int dword = 0; operand.is_register() && dword < operand.dwords; ++dword) {
    if (operand.kind == Operand::scalar) compared_.erase(operand.index + dword);
    auto& bytes = registers_[slot_of(operand, 4 * dword)];
    if (lanes == wave.all_lanes() || operand.kind == Operand::scalar)
      bytes.reset();
    else if (bytes)
      for_each_lane(lanes, [&](int lane) { (*bytes)[lane] = {}; });
  }
}

// The tag of a source's byte after DPP and the operand's modifiers.
Tag RegisterTags::seen(const Wave& wave, const Instruction& instruction, int source, int lane,
                       int byte) const {
  const Operand& operand = instruction.src[source];
  if (source == 0 && !instruction.lane_map.empty()) lane = mapped_lane(wave, instruction, lane);
  const bool widens = operand.widen != Operand::as_is;
  if (widens) byte %= 2;
  if (lane < 0 || operand.lane_mask || (operand.bits && byte >= operand.bits / 8)) return kComputed;
  const int element_bytes = operand.element_bits / 8;
  if (operand.packed)
    byte = (operand.halves >> byte / element_bytes & 1) * element_bytes + byte % element_bytes;
  const Tag tag = get(operand, lane, operand.shift / 8 + byte);
  return widens || operand.abs || operand.neg ? mixed(tag) : tag;
}

// Learns where each tagged byte goes by running the instruction with that byte changed.
void RegisterTags::trace_bytes(const Wave& wave, const Instruction& instruction,
                               Update& update) const {
  constexpr u8 kProbe = 0xa5, kOpposite = 0x5a;
  Sources sources;
  fetch_sources(wave, instruction, sources);
  Row inputs[kSources][2];
  std::vector<std::tuple<int, int, std::array<Tag, kLanes>>> tagged;
  for (int source = 0; source < instruction.source_count; ++source) {
    const Operand& operand = instruction.src[source];
    std::copy_n(sources.rows[source], operand.lane_mask || operand.dwords < 2 ? 1 : 2,
                inputs[source]);
    sources.rows[source] = inputs[source];
    for (int byte = 0; any(operand) && byte < std::min(width_of(operand), 8); ++byte) {
      std::array<Tag, kLanes> tags{};
      for (int lane = 0; lane < wave.size; ++lane) {
        tags[lane] = seen(wave, instruction, source, lane, byte);
        // All ones in two unwritten bytes would hide each from the other.
        if (is_unwritten(tags[lane])) byte_of(inputs[source], lane, byte) = kOpposite;
      }
      tagged.emplace_back(source, byte, tags);
    }
  }

  std::vector<u8> reached(update.tags.size());
  for (const auto& [source, byte, tags] : tagged) {
    const Row kept = inputs[source][byte / 4];
    Result results[2];
    for (int trial = 0; trial < 2; ++trial) {
      for (int lane = 0; lane < wave.size; ++lane)
        byte_of(inputs[source], lane, byte) = trial ? kOpposite : kProbe;
      instruction.kernel(sources.rows, results[trial].rows, wave.size);
    }
    inputs[source][byte / 4] = kept;
    for (int lane = 0; lane < wave.size; ++lane)
      for (int out = 0; tags[lane] && out < update.width; ++out) {
        const u8 first = byte_of(results[0].rows, lane, out);
        const u8 second = byte_of(results[1].rows, lane, out);
        if (first == second) continue;
        const bool moved =
            !reached[lane * update.width + out]++ && first == kProbe && second == kOpposite;
        update.at(lane, out) = moved ? tags[lane] : mixed(update.at(lane, out), tags[lane]);
      }
  }
}

void RegisterTags::mix_bytes(const Wave& wave, const Instruction& instruction,
                             Update& update) const {
  const int elements = instruction.dst[0].packed ? 2 : 1, each = update.width / elements;
  for (int source = 0; source < instruction.source_count; ++source) {
    const int width = any(instruction.src[source]) ? width_of(instruction.src[source]) : 0;
    for (int lane = 0; lane < wave.size; ++lane)
      for (int byte = 0; byte < width; ++byte)
        if (const Tag tag = mixed(seen(wave, instruction, source, lane, byte)))
          std::fill_n(&update.at(lane, byte * elements / width * each), each, tag);
  }
  // A 16-bit result fills the rest of its dword with zeros.
  if (instruction.dst[0].element_bits == 16 && elements == 1)
    for (int lane = 0; lane < wave.size; ++lane)
      update.at(lane, 2) = update.at(lane, 3) = kComputed;
}

// As trace_bytes, for the scalar ALU, which also masks and selects.
void RegisterTags::trace_scalar_bytes(const Wave& wave, const Instruction& instruction,
                                      Update& update) const {
  Wave& scratch = const_cast<Wave&>(wave);
  std::array<u32, kScalarRegisters> kept;
  std::copy_n(wave.sgpr, kept.size(), kept.begin());
  auto result_with = [&](const Operand& source, int byte, u8 value) {
    reinterpret_cast<u8*>(&scratch.sgpr[source.index])[byte] = value;
    instruction.execute(scratch, instruction);
    const u64 result = wave.read_scalar(instruction.dst[0]);
    std::ranges::copy(kept, scratch.sgpr);
    return result;
  };
  for (const Operand& source : instruction.src)
    for (int byte = 0; source.kind == Operand::scalar && byte < 4 * source.dwords; ++byte) {
      const Tag tag = mixed(get(source, 0, byte));
      if (!tag) continue;
      const u64 first = result_with(source, byte, 0);
      const u64 changed =
          (first ^ result_with(source, byte, 0x7b)) | (first ^ result_with(source, byte, 0xff));
      for (int out = 0; out < update.width; ++out)
        if (u8(changed >> 8 * out)) update.at(0, out) = tag;
    }
}

// Rounding to bf16 and clamping compare a value, and then choose a constant in its place.
void RegisterTags::follow_choice(const Wave& wave, const Instruction& instruction,
                                 Update& update) const {
  const bool compares = !update.width && instruction.dst[1].lane_mask;
  for (int source = 0; source < instruction.source_count; ++source) {
    const Operand& operand = instruction.src[source];
    for (int lane = 0; compares && any(operand) && lane < wave.size; ++lane)
      for (int byte = 0; has_lane(update.lanes, lane) && byte < width_of(operand); ++byte)
        if (const Tag tag = seen(wave, instruction, source, lane, byte); is_from_global(tag))
          (update.compared ? *update.compared : update.compared.emplace())[lane] = tag;

    const bool is_mask = operand.lane_mask && operand.kind == Operand::scalar;
    const auto mask = is_mask && update.width ? compared_.find(operand.index) : compared_.end();
    if (mask == compared_.end()) continue;
    // Only the bytes that the choice changes depend on it.
    Sources sources;
    fetch_sources(wave, instruction, sources);
    Result results[2];
    for (u32 choice = 0; choice < 2; ++choice) {
      broadcast(sources.scratch[source][0], choice);
      sources.rows[source] = sources.scratch[source];
      instruction.kernel(sources.rows, results[choice].rows, wave.size);
    }
    update.tags.resize(kLanes * update.width);
    for (int lane = 0; lane < wave.size; ++lane)
      for (int out = 0; mask->second[lane] && out < update.width; ++out)
        if (byte_of(results[0].rows, lane, out) != byte_of(results[1].rows, lane, out))
          update.at(lane, out) = mask->second[lane];
  }
}

RegisterTags::Update RegisterTags::through_alu(const Wave& wave, const Instruction& instruction,
                                               bool any_unwritten) const {
  const Definition& definition = *instruction.definition;
  Update update{instruction.dst[0].kind == Operand::scalar ? 1 : wave.exec(),
                4 * definition.result_dwords};
  if (!instruction.lane_map.empty()) {
    Sources sources;
    fetch_sources(wave, instruction, sources);
    update.lanes = sources.enabled;
  }
  const bool moves = definition.flow != Flow::mix;
  const auto tagged = [&](const Operand& source) { return any(source); };
  if (update.width && (moves || any_unwritten) && std::ranges::any_of(instruction.src, tagged)) {
    update.tags.resize(kLanes * update.width);
    if (moves)
      trace_bytes(wave, instruction, update);
    else if (definition.pipe == Pipe::salu)
      trace_scalar_bytes(wave, instruction, update);
    else
      mix_bytes(wave, instruction, update);
  }
  if (follows_comparisons && instruction.kernel) follow_choice(wave, instruction, update);
  return update;
}

void RegisterTags::apply(const Wave& wave, const Instruction& instruction, const Update& update) {
  const Operand& result = instruction.dst[0];
  clear(instruction.dst[1], wave.all_lanes(), wave);
  if (update.compared && instruction.dst[1].kind == Operand::scalar)
    compared_[instruction.dst[1].index] = *update.compared;
  if (!result.bits || result.rest != Operand::preserved) clear(result, update.lanes, wave);
  if (update.tags.empty() && !result.bits) return;
  const int width = result.bits ? result.bits / 8 : update.width;
  for_each_lane(update.lanes, [&](int lane) {
    for (int byte = 0; byte < width; ++byte)
      set(result, lane, result.shift / 8 + byte,
          update.tags.empty() ? kComputed : update.tags[lane * update.width + byte]);
  });
}

// An unwritten value spoils its row of A or its column of B, even where the other factor is 0:
// it may be a NaN.
void RegisterTags::through_matrix(const Wave& wave, const Instruction& instruction,
                                  bool any_unwritten) {
  const Operand& result = instruction.dst[0];
  const MatrixShape& shape = instruction.definition->matrix;
  const int width = shape.size * shape.blocks;
  Tag spoiled[2][kLanes] = {};
  for (int side = 0; any_unwritten && side < 2; ++side) {
    const Operand& source = instruction.src[side];
    for (int lane = 0; any(source) && lane < wave.size; ++lane)
      for (int byte = 0; byte < 4 * source.dwords; ++byte)
        spoiled[side][lane % width] = mixed(
            spoiled[side][lane % width], get(source, factor_lane(instruction, side, lane), byte));
    const Operand& scales = instruction.src[kFirstScaleSource + side];
    for (int index = 0; any(scales) && index < shape.size; ++index)
      for (int block = 0; block < scales_along_k(instruction, side, wave.size); ++block) {
        const auto [lane, byte] = scale_place(instruction, side, wave.size, index, block);
        spoiled[side][index] = mixed(spoiled[side][index], get(scales, lane, byte));
      }
  }
  auto clean = [](const auto& tags) { return std::ranges::count(tags, kComputed) == kLanes; };
  if (!any_unwritten || (clean(spoiled[0]) && clean(spoiled[1]) && !any(instruction.src[2])))
    return clear(result, wave.all_lanes(), wave);

  const int rows = instruction.definition->result_dwords;
  Update update{wave.all_lanes(), 4 * rows, std::vector<Tag>(kLanes * 4 * rows)};
  for (int reg = 0; reg < rows; ++reg)
    for (int lane = 0; lane < wave.size; ++lane) {
      const auto [row, first_column] = result_run(shape, wave.size, reg, lane / shape.size);
      const Tag factors = mixed(spoiled[0][row], spoiled[1][first_column + lane % shape.size]);
      std::fill_n(&update.at(lane, 4 * reg), 4,
                  mixed(factors, get(instruction.src[2], lane, 4 * reg)));
    }
  apply(wave, instruction, update);
}

std::vector<Tag> RegisterTags::routed(const Wave& wave, const Instruction& instruction,
                                      int result) const {
  Routing routing;
  instruction.definition->route(wave, instruction, routing);
  std::vector<Tag> tags(4 * kLanes);
  for (int lane = 0; lane < wave.size; ++lane)
    for (int byte = 0, from = routing.from[result][lane]; byte < 4; ++byte)
      tags[4 * lane + byte] = from == Routing::kKeep ? get(instruction.dst[result], lane, byte)
                              : from == Routing::kZero
                                  ? kComputed
                                  : get(instruction.src[from / kLanes], from % kLanes, byte);
  return tags;
}

void RegisterTags::propagate(const Wave& wave, const Instruction& instruction, bool any_unwritten) {
  const Definition& definition = *instruction.definition;
  switch (definition.flow) {
    case Flow::memory:
      return;
    case Flow::none:
      return clear(instruction.dst[0], wave.all_lanes(), wave);
    case Flow::matrix:
      return through_matrix(wave, instruction, any_unwritten);
    case Flow::route: {
      std::vector<Tag> tags[2];
      for (int result = 0; result < definition.result_dwords; ++result)
        tags[result] = routed(wave, instruction, result);
      for (int result = 0; result < definition.result_dwords; ++result) {
        clear(instruction.dst[result], wave.all_lanes(), wave);
        for (int byte = 0; byte < 4 * wave.size; ++byte)
          set(instruction.dst[result], byte / 4, byte % 4, tags[result][byte]);
      }
      return;
    }
    case Flow::mix:
    case Flow::move:
    case Flow::permute: {
      const Update update = through_alu(wave, instruction, any_unwritten);
      if (instruction.partner) propagate(wave, *instruction.partner, any_unwritten);
      return apply(wave, instruction, update);
    }
  }
}

}  // namespace emulator
