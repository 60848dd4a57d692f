// What an instruction declares about itself, and a decoded program.
#pragma once

#include <deque>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "cache_policy.hpp"
#include "features.hpp"
#include "lanes.hpp"

namespace emulator {

struct Wave;
struct Instruction;

// Something the kernel did that ends the launch.
struct Fault : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The decoder knows these enumerations by the names in bindings/definitions.cpp.
enum class Pipe : u8 {
  salu,
  smem,
  valu,
  trans,
  matrix,
  lds,
  vmem,
  tensor,
  branch,
  wait,
  barrier,
  nop,
  misc
};
// A wave's memory operations complete in order within a queue, except the scalar one.
enum class Queue : u8 { none, ds, scalar, load, store, async, tensor };
enum class Access : u8 { none, read, write, atomic, copy_to_lds, copy_from_lds };
// How the bytes of the sources reach the result.
enum class Flow : u8 { none, mix, move, permute, route, matrix, memory };

constexpr int kQueues = 7;
constexpr int kRegisters = 1024;
constexpr int kWidestOperand = 32;
constexpr int kSources = 6;

// Scalar registers that instructions use without naming them.
constexpr int kVcc = 106, kTtmp = 108, kM0 = 125, kExec = 126, kScc = 128, kMode = 129;
constexpr int kSharedBase = 130, kPrivateBase = 132, kScalarRegisters = 136;

struct Operand {
  enum Kind : u8 { absent, vector, scalar, constant, lane_id };
  enum Widen : u8 { as_is, from_f16, from_bf16 };
  enum Rest : u8 { zeroed, sign_filled, preserved };

  Kind kind = absent;
  bool plain = true;  // a whole register or constant, with no modifier
  u16 index = 0;
  u8 dwords = 0;
  bool lane_mask = false;
  u8 shift = 0, bits = 0;  // the part of a dword that is read or written; 0 bits is all of it
  Rest rest = zeroed;
  Widen widen = as_is;
  u8 element_bits = 32;
  bool packed = false;
  u8 halves = 0b10;     // for each packed element, the half that it is read from
  u8 abs = 0, neg = 0;  // one bit for each element
  u64 value = 0;
  const Row* rows = nullptr;  // a constant, broadcast ahead of time

  bool is_register() const { return kind == vector || kind == scalar; }
  // Vector registers count from 0 and scalar ones from kRegisters.
  int unified_index() const { return index + (kind == scalar ? kRegisters : 0); }
};

// One operand of a definition, in the order of the assembly text.
struct Slot {
  bool output = false;
  int position = 0;
  const char* type = "registers";
  int dwords = 0;              // 0 where the text decides
  const char* given = "text";  // or "optional", or what the decoder supplies in its place
  int msb_field = -1;          // the field of s_set_vgpr_msb that extends its register number
};

// For each lane of each result: a lane of source 0, 64 plus a lane of source 1, or one of these.
struct Routing {
  static constexpr u8 kZero = 128, kKeep = 129;
  u8 from[2][kLanes];
};

using Handler = void (*)(Wave&, const Instruction&);
using LaneKernel = void (*)(const Row* const* sources, Row* result, int lanes);
using Router = void (*)(const Wave&, const Instruction&, Routing&);

// How one lane's bytes in memory map to its registers.
struct Shape {
  int bytes = 0;
  int pieces = 1, piece_stride = 0;  // the two-address LDS instructions
  int half = -1;                     // the register half that a 16-bit form uses
  void (*gather)(u8* const* lanes, Row* rows, int count) = nullptr;
  // Transposing loads: where a result byte lies in all lanes' bytes, laid end to end.
  int (*source_byte)(int lane, int byte) = nullptr;
  u64 (*combine)(u64 old, u64 first, u64 second) = nullptr;
  bool is_float = false;  // of an atomic

  int dwords() const { return (bytes + 3) / 4; }
};

// `blocks` independent products, each of size x depth by depth x size.
struct MatrixShape {
  int size = 0, depth = 0, bits = 0, blocks = 1;
};

struct Definition {
  Handler execute = nullptr;
  LaneKernel kernel = nullptr, saturating = nullptr;
  Router route = nullptr;
  Pipe pipe = Pipe::misc;
  Queue queue = Queue::none;
  Access access = Access::none;
  Flow flow = Flow::none;
  int result_dwords = 0;
  bool writes_exec = false;
  bool keeps_half = false;  // a 16-bit result leaves the other half alone, whatever the target
  Shape shape;
  MatrixShape matrix;
  std::vector<Slot> slots;
  std::string syntax;  // the family of modifiers that the decoder accepts
};

// A target's instructions, by exact mnemonic.
using Table = std::map<std::string, Definition>;
const Table& instruction_table(const Features& features);

// The lanes that LDS serves together.
struct BankRule {
  std::vector<LaneMask> phases;
  int banks = 0, alignment = 1, misaligned_cycles = 0;
};

struct Instruction {
  enum Result : u8 { other, f16, bf16, f32, f64 };

  Handler execute = nullptr;
  const Definition* definition = nullptr;
  LaneKernel kernel = nullptr;
  u32 index = 0;
  u8 source_count = 0;
  bool plain = false;  // the lane kernel may write straight to the destination
  Operand dst[2], src[kSources];

  Result result = other;
  u8 f32_sources = 0;  // those that the denormal mode applies to
  bool clamp = false;
  float output_scale = 1;

  std::vector<i8> lane_map;  // DPP and swizzles: the lane that each lane reads, or -1
  LaneMask lanes_enabled = ~LaneMask{0};
  bool zero_unmapped = false, fetch_inactive = false;

  i32 offset = 0, offset1 = 0;
  bool offen = false, idxen = false, scale_offset = false;
  u8 cbsz = 0, abid = 0, blgp = 0;  // the lanes that an MFMA's A and B come from
  u8 format[2] = {};        // of a matrix instruction's A and B; for integers, 1 is unsigned
  u8 scale_format[2] = {};  // of their block scales: E8M0, E5M3 or E4M3
  u8 upper_scales[2] = {};  // the scales are in lanes 16 to 31
  i8 wait[kQueues] = {-1, -1, -1, -1, -1, -1, -1};
  u8 indexed = 0;  // sources 0-2 and the destination whose register number M0 offsets
  BankRule bank_rule;
  CachePolicy cache_policy;

  u64 pc = 0;
  u32 size = 0;
  u32 target = 0;
  const Instruction* partner = nullptr;  // the second half of a dual instruction
  std::string refusal;                   // why it cannot run
};

struct Program {
  Features features;
  int wave_size = 64;
  int capacity[kQueues] = {};
  int vector_registers = 0;
  bool has_atomics = false;
  std::vector<Instruction> instructions;  // ends with one that refuses
  std::deque<Instruction> partners;
  std::map<u64, std::vector<Row>> constants;

  // Chooses an instruction's handler and prepares its constants.
  void link(Instruction& instruction);
  u32 index_at(u64 pc) const;
};

}  // namespace emulator
