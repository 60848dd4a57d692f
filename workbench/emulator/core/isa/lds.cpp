// LDS reads, writes and atomics.
#include "isa/shapes.hpp"

namespace emulator {

void issue_lds(Wave& wave, Transfer& transfer) {
  if (transfer.definition().access != Access::read) capture_data(wave, transfer);
  wave.transfers.issue(wave);
}

namespace {

void execute_lds(Wave& wave, const Instruction& instruction) {
  Transfer& transfer = wave.transfers.begin(wave, instruction, Transfer::Space::lds);
  const Shape& shape = instruction.definition->shape;
  const Row& base = wave.vgpr[instruction.src[kAddress].index];
  for (int piece = 0; piece < shape.pieces; ++piece) {
    const u32 field = piece ? instruction.offset1 : instruction.offset;
    const u32 offset = shape.pieces > 1 ? field * shape.piece_stride : field;
    INDEPENDENT_LANES
    for (int lane = 0; lane < kLanes; ++lane)
      transfer.lds_address[piece][lane] = base[lane] + offset;
  }
  if (instruction.definition->access == Access::write && wave.size == 32)
    transfer.exec &= ~switched_off(base);
  issue_lds(wave, transfer);
}

void execute_by_lane_id(Wave& wave, const Instruction& instruction) {
  Transfer& transfer = wave.transfers.begin(wave, instruction, Transfer::Space::lds);
  const u32 base = wave.sgpr[kM0] & (wave.features().wide_lds_base ? 0xfffff : 0xffff);
  for (int lane = 0; lane < kLanes; ++lane)
    transfer.lds_address[0][lane] = base + instruction.offset + 4 * lane;
  issue_lds(wave, transfer);
}

constexpr Slot kResultSlot = output(0), kAddressSlot = input(kAddress, 0);
constexpr Slot kDataSlot = input(kData, 1), kSecondDataSlot = input(kSecondData, 2);

Definition lds(Access access, Shape shape, std::vector<Slot> slots, Handler execute = execute_lds) {
  return {.execute = execute,
          .pipe = Pipe::lds,
          .queue = Queue::ds,
          .access = access,
          .flow = Flow::memory,
          .shape = shape,
          .slots = std::move(slots),
          .syntax = "memory"};
}

Definition read(Shape shape) { return lds(Access::read, shape, {kResultSlot, kAddressSlot}); }

void define_two_address(Table& table, int dwords, std::string_view type) {
  Shape shape = dword_shape(dwords);
  shape.pieces = 2;
  auto define = [&](const char* reads, const char* writes, int stride) {
    shape.piece_stride = stride * shape.bytes;
    add(table, reads, read(shape), type);
    add(table, writes, lds(Access::write, shape, {kAddressSlot, kDataSlot, kSecondDataSlot}), type);
  };
  define("ds_read2_* ds_load_2addr_*", "ds_write2_* ds_store_2addr_*", 1);
  define("ds_read2st64_* ds_load_2addr_stride64_*", "ds_write2st64_* ds_store_2addr_stride64_*",
         64);
}

}  // namespace

void define_lds(Table& table, const Features&) {
  for (const NamedShape& load : load_shapes())
    add(table, "ds_read_* ds_load_*", read(load.shape), load.lds);
  for (const NamedShape& store : store_shapes())
    add(table, "ds_write_* ds_store_*", lds(Access::write, store.shape, {kAddressSlot, kDataSlot}),
        store.lds);
  define_two_address(table, 1, "b32");
  define_two_address(table, 2, "b64");

  add(table, "ds_read_b64_tr_b16", read(transposing_shape(Transpose::gfx950_16_bit)));
  add(table, "ds_read_b64_tr_b8", read(transposing_shape(Transpose::gfx950_8_bit)));
  add(table, "ds_load_tr16_b128", read(transposing_shape(Transpose::gfx1250_16_bit)));
  add(table, "ds_load_tr8_b64", read(transposing_shape(Transpose::gfx1250_8_bit)));

  constexpr Slot m0 = input(kLdsBase, -1, "b32", 1, "m0");
  add(table, "ds_read_addtid_b32 ds_load_addtid_b32",
      lds(Access::read, dword_shape(1), {kResultSlot, m0}, execute_by_lane_id));
  add(table, "ds_write_addtid_b32 ds_store_addtid_b32",
      lds(Access::write, dword_shape(1), {kDataSlot, m0}, execute_by_lane_id));

  constexpr Slot compared = input(kSecondData, 2, "registers", 0, "optional");
  for (const NamedShape& atomic : atomic_shapes()) {
    add(table, atomic.lds, lds(Access::atomic, atomic.shape, {kAddressSlot, kDataSlot, compared}));
    add(table, atomic.lds,
        lds(Access::atomic, atomic.shape, {kResultSlot, kAddressSlot, kDataSlot, compared}),
        "rtn_");
  }
}

}  // namespace emulator
