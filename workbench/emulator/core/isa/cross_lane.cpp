// Instructions that move whole dwords between lanes. Each is a routing, written once.
#include <algorithm>

#include "isa/families.hpp"
#include "vector_unit.hpp"

namespace emulator {
namespace {

constexpr u8 kSecond = kLanes;

void apply_routing(Wave& wave, const Instruction& instruction, Row* results) {
  Routing routing;
  instruction.definition->route(wave, instruction, routing);
  u32 pool[Routing::kKeep + 1];
  for (int source = 0; source < 2; ++source) {
    Row rows[kWidestLaneValue];
    std::memcpy(pool + source * kLanes, fetch_operand(wave, instruction.src[source], rows),
                sizeof(Row));
  }
  pool[Routing::kZero] = pool[Routing::kKeep] = 0;
  for (int result = 0; result < instruction.definition->result_dwords; ++result) {
    const Row& old = wave.vgpr[instruction.dst[result].index];
    const u8* from = routing.from[result];
    for (int lane = 0; lane < wave.size; ++lane)
      results[result][lane] = from[lane] == Routing::kKeep ? old[lane] : pool[from[lane]];
  }
}

void execute_routed(Wave& wave, const Instruction& instruction) {
  Row results[2];
  apply_routing(wave, instruction, results);
  for (int result = 0; result < instruction.definition->result_dwords; ++result) {
    const Operand& destination = instruction.dst[result];
    if (destination.kind == Operand::vector)
      blend(wave.vgpr[destination.index], results[result], wave.all_lanes());
    else
      wave.write_scalar(destination, results[result][0]);
  }
}

// These use the LDS crossbar and its counter, but no LDS memory.
void execute_through_lds(Wave& wave, const Instruction& instruction) {
  Transfer& transfer = wave.transfers.begin(wave, instruction, Transfer::Space::result);
  apply_routing(wave, instruction, transfer.data);
  wave.transfers.issue(wave);
}

// Routes each active lane from the lane that `source` names, which gives 0 if it is inactive.
template <class Source>
void pull(const Wave& wave, Routing& routing, Source source) {
  const LaneMask exec = wave.exec();
  for (int lane = 0; lane < wave.size; ++lane) {
    const int from = source(lane) & (wave.size - 1);
    routing.from[0][lane] = !has_lane(exec, lane)  ? Routing::kKeep
                            : has_lane(exec, from) ? from
                                                   : Routing::kZero;
  }
}

int addressed_lane(const Wave& wave, const Instruction& instruction, int lane) {
  return (wave.vgpr[instruction.src[2].index][lane] + instruction.offset) / 4 % wave.size;
}

void route_bpermute(const Wave& wave, const Instruction& instruction, Routing& routing) {
  pull(wave, routing, [&](int lane) { return addressed_lane(wave, instruction, lane); });
}

void route_permute(const Wave& wave, const Instruction& instruction, Routing& routing) {
  std::fill_n(routing.from[0], kLanes, Routing::kZero);
  for_each_lane(wave.exec(),
                [&](int lane) { routing.from[0][addressed_lane(wave, instruction, lane)] = lane; });
  for_each_lane(~wave.exec(), [&](int lane) { routing.from[0][lane] = Routing::kKeep; });
}

void route_swizzle(const Wave& wave, const Instruction& instruction, Routing& routing) {
  const auto& map = instruction.lane_map;
  pull(wave, routing, [&](int lane) { return map.empty() ? lane : map[lane]; });
}

void route_read_first(const Wave& wave, const Instruction&, Routing& routing) {
  std::fill_n(routing.from[0], kLanes, wave.exec() ? std::countr_zero(wave.exec()) : 0);
}

void route_read_lane(const Wave& wave, const Instruction& instruction, Routing& routing) {
  std::fill_n(routing.from[0], kLanes, wave.read_scalar(instruction.src[1]) % wave.size);
}

void route_write_lane(const Wave& wave, const Instruction& instruction, Routing& routing) {
  std::fill_n(routing.from[0], kLanes, Routing::kKeep);
  routing.from[0][wave.read_scalar(instruction.src[1]) % wave.size] = 0;
}

// Exchanges the upper blocks of kBlock lanes of one register with the lower blocks of the other.
// With kBlock 0 the two registers are exchanged whole.
template <int kBlock>
void route_swap(const Wave& wave, const Instruction&, Routing& routing) {
  const LaneMask exec = wave.exec();
  for (int lane = 0; lane < wave.size; ++lane) {
    const bool active = has_lane(exec, lane), upper = lane & kBlock;
    routing.from[0][lane] = active && (upper || !kBlock) ? kSecond + lane - kBlock : Routing::kKeep;
    routing.from[1][lane] = active && !upper ? (lane + kBlock) % kLanes : Routing::kKeep;
  }
}

// Each lane picks a lane of its own row of 16, or of the other row, by 4 bits of two scalars.
template <int kOtherRow>
void route_rows(const Wave& wave, const Instruction& instruction, Routing& routing) {
  const u64 choices =
      u32(wave.read_scalar(instruction.src[1])) | wave.read_scalar(instruction.src[2]) << 32;
  for (int lane = 0; lane < wave.size; ++lane) {
    const int from = ((lane & ~15) ^ kOtherRow) + (choices >> 4 * (lane & 15) & 15);
    const bool usable = instruction.fetch_inactive || has_lane(wave.exec(), from);
    const u8 otherwise = instruction.zero_unmapped ? Routing::kZero : Routing::kKeep;
    routing.from[0][lane] = !has_lane(wave.exec(), lane) ? Routing::kKeep
                            : usable                     ? from
                                                         : otherwise;
  }
}

// Shuffles within groups of lanes whose width is source 2, by the amount in source 1.
template <class Source>
Router route_in_groups(Source) {
  return [](const Wave& wave, const Instruction& instruction, Routing& routing) {
    const u32 amount = wave.read_scalar(instruction.src[1]);
    const u32 width = std::clamp<u32>(wave.read_scalar(instruction.src[2]), 1, wave.size);
    for (int lane = 0; lane < wave.size; ++lane) {
      const i64 base = lane - lane % width, from = Source{}(lane, base, amount, width);
      const bool inside = from >= 0 && from < std::min<i64>(base + width, wave.size);
      routing.from[0][lane] = !has_lane(wave.exec(), lane) ? Routing::kKeep : inside ? from : lane;
    }
  };
}

Definition routed(Router route, std::vector<Slot> slots, const char* syntax = "", int results = 1) {
  return {.execute = execute_routed,
          .route = route,
          .pipe = Pipe::valu,
          .flow = Flow::route,
          .result_dwords = results,
          .slots = std::move(slots),
          .syntax = syntax};
}

Definition through_lds(Router route, std::vector<Slot> slots, const char* syntax) {
  Definition definition = routed(route, std::move(slots), syntax);
  definition.execute = execute_through_lds;
  definition.pipe = Pipe::lds;
  definition.queue = Queue::ds;
  definition.flow = Flow::memory;
  definition.shape.bytes = 4;
  return definition;
}

constexpr Slot dword(int position, int msb_field) { return input(position, msb_field, "b32", 1); }

}  // namespace

void define_cross_lane(Table& table, const Features&) {
  constexpr Slot result = output(0, "b32", 1);
  const std::vector<Slot> two = {result, dword(0, 0), dword(1, 1)};
  const std::vector<Slot> three = {result, dword(0, 0), dword(1, 1), dword(2, 2)};
  add(table, "v_readfirstlane_b32", routed(route_read_first, {result, dword(0, 0)}));
  add(table, "v_readlane_b32", routed(route_read_lane, two));
  add(table, "v_writelane_b32", routed(route_write_lane, two));

  const std::vector<Slot> swapped = {result,
                                     {true, 1, "b32", 1, "text", 0},
                                     input(0, -1, "b32", 1, "destination"),
                                     input(1, -1, "b32", 1, "second_destination")};
  add(table, "v_swap_b32", routed(route_swap<0>, swapped, "", 2));
  add(table, "v_permlane16_swap_b32", routed(route_swap<16>, swapped, "lane_swap", 2));
  add(table, "v_permlane32_swap_b32", routed(route_swap<32>, swapped, "lane_swap", 2));
  add(table, "v_permlane16_b32", routed(route_rows<0>, three, "permlane"));
  add(table, "v_permlanex16_b32", routed(route_rows<16>, three, "permlane"));

  auto in_groups = [&](const char* name, auto source) {
    add(table, name, routed(route_in_groups(source), three));
  };
  in_groups("v_permlane_xor_b32", [](i64 lane, i64, u32 mask, u32) { return lane ^ mask; });
  in_groups("v_permlane_down_b32", [](i64 lane, i64, u32 delta, u32) { return lane + delta; });
  in_groups("v_permlane_up_b32", [](i64 lane, i64 base, u32 delta, u32) {
    return lane - delta < base ? lane : lane - delta;
  });
  in_groups("v_permlane_bcast_b32",
            [](i64, i64 base, u32 chosen, u32 width) { return base + (chosen & (width - 1)); });

  const std::vector<Slot> addressed = {result, dword(2, 0), dword(0, 1)};
  add(table, "ds_bpermute_b32", through_lds(route_bpermute, addressed, "memory"));
  add(table, "ds_permute_b32", through_lds(route_permute, addressed, "memory"));
  add(table, "ds_swizzle_b32", through_lds(route_swizzle, {result, dword(0, 0)}, "swizzle"));
}

}  // namespace emulator
