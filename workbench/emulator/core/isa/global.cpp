// Global, flat, scratch, buffer and scalar memory instructions.
#include <algorithm>

#include "global_access.hpp"
#include "isa/shapes.hpp"

namespace emulator {
namespace {

// Fills in a transfer's addresses, and how many bytes of each are in range.
using Addressing = void (*)(const Wave&, const Instruction&, Transfer&);

u64 offset_scale(const Instruction& instruction) {
  return instruction.scale_offset ? instruction.definition->shape.bytes : 1;
}

void address_global(const Wave& wave, const Instruction& instruction, Transfer& transfer) {
  const Row* vector = &wave.vgpr[instruction.src[kAddress].index];
  const u64 base = wave.read_scalar(instruction.src[kBase]) + i64{instruction.offset};
  const u64 scale = offset_scale(instruction);
  const bool is_offset = instruction.src[kBase].kind == Operand::scalar;
  const bool is_signed = wave.features().signed_offsets;
  for (int lane = 0; lane < kLanes; ++lane) {
    const u64 low = vector[0][lane];
    transfer.address[lane] = base + (!is_offset  ? low | u64{vector[1][lane]} << 32
                                     : is_signed ? u64(i32(low)) * scale
                                                 : low);
  }
  std::fill_n(transfer.valid, kLanes, instruction.definition->shape.bytes);
}

void address_scratch(const Wave& wave, const Instruction& instruction, Transfer& transfer) {
  const Operand& vector = instruction.src[kAddress];
  const u32 base = wave.read_scalar(instruction.src[kBase]) + instruction.offset;
  const u32 scale = vector.kind == Operand::vector ? offset_scale(instruction) : 0;
  for (int lane = 0; lane < kLanes; ++lane)
    transfer.address[lane] = kPrivateAperture | u32(base + wave.vgpr[vector.index][lane] * scale);
  std::fill_n(transfer.valid, kLanes, instruction.definition->shape.bytes);
}

struct BufferResource {
  u64 base, records;
  u32 stride;
  bool adds_lane = false;

  BufferResource(const Wave& wave, const Operand& operand, bool indexed) {
    const u64 low = wave.pair(operand.index), high = wave.pair(operand.index + 2);
    bool swizzled;
    if (wave.features().wide_buffers) {
      constexpr u32 kStrideScales[] = {1, 4, 8, 32};
      base = low & low_bits(57);
      records = low >> 57 | (high & low_bits(38)) << 7;
      stride = (high >> 44 & 0x3fff) * kStrideScales[high >> 58 & 3];
      swizzled = high >> 60 & 1;
    } else {
      base = low & low_bits(48);
      records = u32(high);
      stride = low >> 48 & 0x3fff;
      adds_lane = high >> 55 & 1;
      // With no index the bit moves nothing: HipKittens' kernels set it, and read linear memory.
      swizzled = low >> 63 && (indexed || adds_lane);
    }
    if (swizzled) throw Fault("the emulator lacks swizzled buffer descriptors");
  }

  // Each dword is judged alone, and must end in range.
  int bytes_in_range(u64 offset, int bytes) const {
    const u64 room = offset < records ? records - offset : 0;
    return room >= u64(bytes) ? bytes : room & ~u64{3};
  }
};

void address_buffer(const Wave& wave, const Instruction& instruction, Transfer& transfer) {
  const BufferResource buffer(wave, instruction.src[kBase], instruction.idxen);
  const Row* vector = &wave.vgpr[instruction.src[kAddress].index];
  const Row &indices = vector[0], &offsets = vector[instruction.idxen];
  const u64 uniform = u32(wave.read_scalar(instruction.src[kScalarOffset]));
  const int bytes = instruction.definition->shape.bytes;
  const bool is_narrow = !wave.features().wide_buffers;
  // On gfx9 a lane's offset and the instruction's add in 32 bits. LLVM relies on that to fold a
  // constant into an access whose register is negative.
  const u64 wrap = is_narrow ? low_bits(32) : ~u64{0}, immediate = u32(instruction.offset);
  const u32 offset_mask = -u32{instruction.offen};
  auto offset_of = [&](int lane) {
    return uniform + ((immediate + (offsets[lane] & offset_mask)) & wrap);
  };
  if (!instruction.idxen && !buffer.adds_lane) {
    INDEPENDENT_LANES
    for (int lane = 0; lane < kLanes; ++lane) {
      const u64 offset = offset_of(lane);
      transfer.address[lane] = buffer.base + offset;
      transfer.valid[lane] = buffer.bytes_in_range(offset, bytes);
    }
    return;
  }
  for (int lane = 0; lane < wave.size; ++lane) {
    const u64 index = u64{instruction.idxen ? indices[lane] : 0} + (buffer.adds_lane ? lane : 0);
    const u64 offset = index * buffer.stride + offset_of(lane);
    transfer.address[lane] = buffer.base + offset;
    if (!instruction.idxen)
      transfer.valid[lane] = bytes;  // a private buffer has no range check
    else if (is_narrow && buffer.stride)
      transfer.valid[lane] = index < buffer.records ? bytes : 0;
    else
      transfer.valid[lane] = buffer.bytes_in_range(offset, bytes);
  }
}

void issue_global(Wave& wave, Transfer& transfer) {
  if (transfer.definition().access != Access::read) capture_data(wave, transfer);
  if (transfer.instruction->dst[0].kind == Operand::vector) transfer.queue = Queue::load;
  access_global(wave, transfer);
  wave.transfers.issue(wave);
}

template <Addressing kAddressing>
void execute_access(Wave& wave, const Instruction& instruction) {
  Transfer& transfer = wave.transfers.begin(wave, instruction, Transfer::Space::global);
  kAddressing(wave, instruction, transfer);
  issue_global(wave, transfer);
}

// Lanes in the shared aperture go to LDS, and the others to memory.
void execute_flat(Wave& wave, const Instruction& instruction) {
  Transfer& transfer = wave.transfers.begin(wave, instruction, Transfer::Space::global);
  address_global(wave, instruction, transfer);
  LaneMask shared = 0;
  Row lds_address;
  for (int lane = 0; lane < kLanes; ++lane) {
    shared |= LaneMask{transfer.address[lane] >> 32 == kSharedAperture >> 32} << lane;
    lds_address[lane] = u32(transfer.address[lane]);
  }
  shared &= transfer.exec;
  transfer.exec &= ~shared;
  issue_global(wave, transfer);
  if (!shared) return;
  Transfer& in_lds = wave.transfers.begin(wave, instruction, Transfer::Space::lds);
  in_lds.queue = Queue::ds;
  in_lds.exec = shared;
  in_lds.lds_address[0] = lds_address;
  issue_lds(wave, in_lds);
}

void add_lane_runs(Wave& wave, Transfer& transfer, u32 lds_bytes) {
  const bool writing = transfer.definition().access == Access::copy_from_lds;
  const u32 offset = transfer.instruction->offset;
  u8* host[kLanes];
  resolve_lanes(wave, transfer, writing, host);
  transfer.runs.resize(std::popcount(transfer.exec));
  Run* run = transfer.runs.data();
  for_each_lane(transfer.exec, [&](int lane) {
    run->lds = transfer.lds_address[0][lane] + offset;
    run->bytes = lds_bytes;
    run->valid = transfer.valid[lane];
    run->address = transfer.address[lane];
    run++->host = host[lane];
  });
}

// A copy between memory and LDS. Lanes land one after another from M0, or each has its own address.
template <Addressing kAddressing>
void execute_copy(Wave& wave, const Instruction& instruction) {
  Transfer& transfer = wave.transfers.begin(wave, instruction, Transfer::Space::copy);
  kAddressing(wave, instruction, transfer);
  const Operand& lds = instruction.src[kLdsBase];
  const u32 bytes = instruction.definition->shape.bytes;
  Row& lds_address = transfer.lds_address[0];
  if (lds.kind == Operand::vector) {
    lds_address = wave.vgpr[lds.index];
    if (instruction.definition->access == Access::copy_to_lds)
      transfer.exec &= ~switched_off(lds_address);
  } else {
    for (int lane = 0; lane < kLanes; ++lane)
      lds_address[lane] = (wave.sgpr[kM0] & 0x3ffff) + lane * (bytes > 4 ? 16 : 4);
  }
  add_lane_runs(wave, transfer, lds.kind == Operand::vector ? bytes : std::max(bytes, 4u));
  wave.transfers.issue(wave);
}

void count_only(Wave& wave, const Instruction& instruction) {
  wave.transfers.begin(wave, instruction, Transfer::Space::none);
  wave.transfers.issue(wave);
}

template <bool kBuffer, bool kSigned>
void execute_scalar_load(Wave& wave, const Instruction& instruction) {
  Transfer& transfer = wave.transfers.begin(wave, instruction, Transfer::Space::scalar);
  const int bytes = instruction.definition->shape.bytes;
  const Operand& given = instruction.src[kScalarOffset];
  const u64 variable = given.kind == Operand::scalar
                           ? wave.sgpr[given.index] * offset_scale(instruction)
                           : u64(i32(given.value));
  const u64 offset = variable + i64{instruction.offset};
  u64 address = wave.pair(instruction.src[kBase].index) + offset;
  int valid = bytes;
  if constexpr (kBuffer) {
    const BufferResource buffer(wave, instruction.src[kBase], false);
    address = buffer.base + offset;
    valid = buffer.bytes_in_range(offset, bytes);
  }
  address &= ~u64(std::min(bytes, 4) - 1);
  Row& data = transfer.data[0];
  broadcast(data, 0);
  wave.group->last_address = transfer.address[0] = address;
  transfer.valid[0] = valid;
  if (u8* const host = valid ? wave.group->memory->resolve(address, valid, false) : nullptr) {
    const GlobalAccess access(wave, transfer, &host);
    std::memcpy(data.lane, host, valid);
  }
  if constexpr (kSigned) data[0] = bytes == 1 ? i8(data[0]) : i16(data[0]);
  wave.transfers.issue(wave);
}

// As for the other clock, the value is the number of instructions that the wave has run.
void execute_memtime(Wave& wave, const Instruction& instruction) {
  Transfer& transfer = wave.transfers.begin(wave, instruction, Transfer::Space::scalar);
  transfer.data[0][0] = u32(wave.steps);
  transfer.data[0][1] = u32(wave.steps >> 32);
  transfer.valid[0] = 0;
  wave.transfers.issue(wave);
}

Definition memory(Handler execute, Queue queue, Access access, Shape shape,
                  std::vector<Slot> slots) {
  return {.execute = execute,
          .pipe = queue == Queue::scalar ? Pipe::smem : Pipe::vmem,
          .queue = queue,
          .access = access,
          .flow = Flow::memory,
          .shape = shape,
          .slots = std::move(slots),
          .syntax = "memory"};
}

Definition cache_control(Queue queue, const char* syntax) {
  Definition definition = memory(count_only, queue, Access::none, {}, {});
  definition.syntax = syntax;
  return definition;
}

constexpr Slot kResultSlot = output(0), kAddressSlot = input(kAddress, 0);
constexpr Slot kDataSlot = input(kData, 1), kBaseSlot = input(kBase);
constexpr Slot kOffsetSlot = input(kScalarOffset, -1, "b32", 1);
constexpr Slot kM0Slot = input(kLdsBase, -1, "b32", 1, "m0");

struct VectorMemory {
  Table& table;
  const Features& features;

  Queue store_queue() const { return features.store_counter ? Queue::store : Queue::load; }

  void define(const std::string& name, std::span<const NamedShape> shapes, Handler execute,
              Access access, const std::vector<Slot>& slots) const {
    const Queue queue = access == Access::read ? Queue::load : store_queue();
    for (const NamedShape& named : shapes)
      if (const char* ending = features.sized_mnemonics ? named.sized : named.in_dwords)
        add(table, name + ending, memory(execute, queue, access, named.shape, slots));
  }

  void define_pointer_space(const std::string& space, Handler execute, Slot base) const {
    define(space + "_load_", load_shapes(), execute, Access::read,
           {kResultSlot, kAddressSlot, base});
    define(space + "_store_", store_shapes(), execute, Access::write,
           {kAddressSlot, kDataSlot, base});
    if (space != "scratch")
      define(space + "_atomic_", atomic_shapes(), execute, Access::atomic,
             {output(0, "registers", 0, "returned"), kAddressSlot, kDataSlot, base});
  }

  void define_buffers() const {
    constexpr Handler execute = execute_access<address_buffer>;
    constexpr Slot data = input(kData, kDestinationMsb);
    define("buffer_load_", load_shapes(), execute, Access::read,
           {kResultSlot, kAddressSlot, kBaseSlot, kOffsetSlot});
    define("buffer_store_", store_shapes(), execute, Access::write,
           {data, kAddressSlot, kBaseSlot, kOffsetSlot});
    define("buffer_atomic_", atomic_shapes(), execute, Access::atomic,
           {data, kAddressSlot, kBaseSlot, kOffsetSlot,
            output(0, "registers", 0, "returned_in_data")});
  }
};

// The decoder looks up `buffer_load_X ... lds` as `buffer_load_lds_X`.
void define_ordered_copies(Table& table) {
  const std::pair<const char*, int> widths[] = {
      {"ubyte", 1}, {"ushort", 2}, {"dword", 4}, {"dwordx3", 12}, {"dwordx4", 16}};
  for (const auto& [ending, bytes] : widths) {
    add(table, "global_load_lds_*",
        memory(execute_copy<address_global>, Queue::load, Access::copy_to_lds, {bytes},
               {kAddressSlot, kBaseSlot, kM0Slot}),
        ending);
    add(table, "buffer_load_lds_*",
        memory(execute_copy<address_buffer>, Queue::load, Access::copy_to_lds, {bytes},
               {kAddressSlot, kBaseSlot, kOffsetSlot, kM0Slot}),
        ending);
  }
}

void define_scattered_copies(Table& table) {
  for (int bytes : {1, 4, 8, 16}) {
    const std::string bits = std::to_string(8 * bytes);
    add(table, "global_load_async_to_lds_b" + bits,
        memory(execute_copy<address_global>, Queue::async, Access::copy_to_lds, {bytes},
               {input(kLdsBase, kDestinationMsb), kAddressSlot, kBaseSlot}));
    add(table, "global_store_async_from_lds_b" + bits,
        memory(execute_copy<address_global>, Queue::async, Access::copy_from_lds, {bytes},
               {kAddressSlot, input(kLdsBase, 1), kBaseSlot}));
  }
}

void define_transposing_loads(Table& table) {
  for (const auto& [name, kind] : {std::pair{"global_load_tr16_b128", Transpose::gfx1250_16_bit},
                                   std::pair{"global_load_tr8_b64", Transpose::gfx1250_8_bit}})
    add(table, name,
        memory(execute_access<address_global>, Queue::load, Access::read, transposing_shape(kind),
               {kResultSlot, kAddressSlot, kBaseSlot}));
}

template <bool kSigned = false>
void define_scalar_load(Table& table, const char* ending, int bytes) {
  const std::vector<Slot> slots = {kResultSlot, kBaseSlot, kOffsetSlot};
  add(table, "s_load_*",
      memory(execute_scalar_load<false, kSigned>, Queue::scalar, Access::read, {bytes}, slots),
      ending);
  add(table, "s_buffer_load_*",
      memory(execute_scalar_load<true, kSigned>, Queue::scalar, Access::read, {bytes}, slots),
      ending);
}

void define_scalar_memory(Table& table) {
  const std::pair<const char*, int> widths[] = {
      {"dword", 4}, {"dwordx2", 8}, {"dwordx4", 16}, {"dwordx8", 32}, {"dwordx16", 64},
      {"b32", 4},   {"b64", 8},     {"b96", 12},     {"b128", 16},    {"b256", 32},
      {"b512", 64}, {"u8", 1},      {"u16", 2}};
  for (const auto& [ending, bytes] : widths) define_scalar_load(table, ending, bytes);
  define_scalar_load<true>(table, "i8", 1);
  define_scalar_load<true>(table, "i16", 2);
  add(table, "s_memtime s_memrealtime",
      memory(execute_memtime, Queue::scalar, Access::none, {}, {kResultSlot}));
}

}  // namespace

void define_global(Table& table, const Features& features) {
  const VectorMemory vector{table, features};
  vector.define_pointer_space("global", execute_access<address_global>, kBaseSlot);
  vector.define_pointer_space("scratch", execute_access<address_scratch>, kBaseSlot);
  vector.define_pointer_space("flat", execute_flat, input(kBase, -1, "registers", 0, "optional"));
  vector.define_buffers();
  if (features.ordered_copies) define_ordered_copies(table);
  if (features.scattered_copies) define_scattered_copies(table);
  if (features.global_transposing_loads) define_transposing_loads(table);
  define_scalar_memory(table);
  add(table, "buffer_inv global_inv", cache_control(Queue::load, "invalidate"));
  add(table, "buffer_wbl2 global_wb", cache_control(vector.store_queue(), "write_back"));
  add(table, "global_wbinv", cache_control(vector.store_queue(), "write_back_and_invalidate"));
}

}  // namespace emulator
