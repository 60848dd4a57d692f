// The scalar ALU.
#include "isa/bits.hpp"
#include "isa/signature.hpp"

namespace emulator {
namespace {

template <class T>
Flagged<T> nonzero(T value) {
  return {value, value != 0};
}
Flagged<u32> with_carry(u64 value) { return {u32(value), value >> 32 != 0}; }
Flagged<i32> with_overflow(i64 value) { return {i32(value), value != i32(value)}; }

// Combines a source with EXEC. The destination takes the old EXEC if kSave, else the new one.
template <class T, class Function, bool kSave>
void update_exec(Wave& wave, const Instruction& instruction) {
  const T old = T(wave.read_scalar(instruction.src[1]));
  const T updated = Function{}(T(wave.read_scalar(instruction.src[0])), old).value;
  wave.write_scalar(instruction.dst[0], kSave ? old : updated);
  wave.write_scalar(instruction.dst[1], updated);
  wave.sgpr[kScc] = updated != 0;
}

template <class T, bool kSave = true, class Function>
Definition exec_op(Function) {
  constexpr const char* type = Lane<T>::kType;
  return {.execute = update_exec<T, Function, kSave>,
          .pipe = Pipe::salu,
          .slots = {output(0, type, kDwords<T>), input(0, -1, type, kDwords<T>),
                    output(1, type, kDwords<T>, "exec"), input(1, -1, type, kDwords<T>, "exec")}};
}

template <class T>
void define_bitwise(Table& table, std::string_view bits) {
  const Definer define{table, bits};
  auto logic = [&](const char* plain, const char* saving, auto function) {
    define.scalar(plain, function);
    add(table, saving, exec_op<T>(function), bits);
  };
  auto and_not_first = [](T a, T b) { return nonzero<T>(~a & b); };
  auto and_not_second = [](T a, T b) { return nonzero<T>(a & ~b); };
  logic("s_and_b*", "s_and_saveexec_b*", [](T a, T b) { return nonzero<T>(a & b); });
  logic("s_or_b*", "s_or_saveexec_b*", [](T a, T b) { return nonzero<T>(a | b); });
  logic("s_xor_b*", "s_xor_saveexec_b*", [](T a, T b) { return nonzero<T>(a ^ b); });
  logic("s_nand_b*", "s_nand_saveexec_b*", [](T a, T b) { return nonzero<T>(~(a & b)); });
  logic("s_nor_b*", "s_nor_saveexec_b*", [](T a, T b) { return nonzero<T>(~(a | b)); });
  logic("s_xnor_b*", "s_xnor_saveexec_b*", [](T a, T b) { return nonzero<T>(~(a ^ b)); });
  logic("s_andn2_b* s_and_not1_b*", "s_andn2_saveexec_b* s_and_not1_saveexec_b*", and_not_second);
  logic("s_orn2_b* s_or_not1_b*", "s_orn2_saveexec_b* s_or_not1_saveexec_b*",
        [](T a, T b) { return nonzero<T>(a | ~b); });
  logic("", "s_andn1_saveexec_b* s_and_not0_saveexec_b*", and_not_first);
  logic("", "s_orn1_saveexec_b* s_or_not0_saveexec_b*",
        [](T a, T b) { return nonzero<T>(~a | b); });
  add(table, "s_andn1_wrexec_b* s_and_not0_wrexec_b*", exec_op<T, false>(and_not_first), bits);
  add(table, "s_andn2_wrexec_b* s_and_not1_wrexec_b*", exec_op<T, false>(and_not_second), bits);

  using Signed = std::make_signed_t<T>;
  constexpr u32 kMask = kShiftMask<T>;
  define.scalar("s_mov_b*", [](T a) { return a; });
  define.scalar("s_cmov_b*", [](T a, Old<T> old, Scc scc) { return scc.value ? a : old.value; });
  define.scalar("s_cselect_b*", [](T a, T b, Scc scc) { return scc.value ? a : b; });
  define.scalar("s_not_b*", [](T a) { return nonzero<T>(~a); });
  define.scalar("s_lshl_b*", [](T a, u32 b) { return nonzero<T>(a << (b & kMask)); });
  define.scalar("s_lshr_b*", [](T a, u32 b) { return nonzero<T>(a >> (b & kMask)); });
  define.scalar("s_ashr_i*", [](Signed a, u32 b) { return nonzero<Signed>(a >> (b & kMask)); });
  define.scalar("s_bfm_b*", [](u32 a, u32 b) { return T(low_bits(a & kMask) << (b & kMask)); });
  define.scalar("s_bfe_u*",
                [](T a, u32 b) { return nonzero(extract_field(a, b & kMask, b >> 16 & 0x7f)); });
  define.scalar("s_bfe_i*", [](Signed a, u32 b) {
    return nonzero(extract_field(a, b & kMask, b >> 16 & 0x7f));
  });
  define.scalar("s_brev_b*", [](T a) { return reverse_bits(a); });
  define.scalar("s_bcnt0_i32_b*", [](T a) { return nonzero<i32>(std::popcount(T(~a))); });
  define.scalar("s_bcnt1_i32_b*", [](T a) { return nonzero<i32>(std::popcount(a)); });
  define.scalar("s_ff0_i32_b*", [](T a) { return lowest_one(T(~a)); });
  define.scalar("s_ff1_i32_b* s_ctz_i32_b*", [](T a) { return lowest_one(a); });
  define.scalar("s_flbit_i32_b* s_clz_i32_u*", [](T a) { return zeros_above(a); });
  define.scalar("s_bitset0_b*",
                [](u32 a, Old<T> old) { return T(old.value & ~(T{1} << (a & kMask))); });
  define.scalar("s_bitset1_b*",
                [](u32 a, Old<T> old) { return T(old.value | T{1} << (a & kMask)); });
  define.scalar("s_bitcmp0_b*", [](T a, u32 b) { return !(a >> (b & kMask) & 1); });
  define.scalar("s_bitcmp1_b*", [](T a, u32 b) { return bool(a >> (b & kMask) & 1); });
  define.scalar("s_wqm_b*", [](T a) {
    return nonzero<T>(((a | a >> 1 | a >> 2 | a >> 3) & T(0x1111111111111111)) * 15);
  });
}

template <int kShift>
void define_shift_add(const Definer& define) {
  define.scalar("s_lshl" + std::to_string(kShift) + "_add_u32",
                [](u32 a, u32 b) { return with_carry((u64{a} << kShift) + b); });
}

void define_arithmetic(const Definer& define) {
  define.scalar("s_add_u32 s_add_co_u32", [](u32 a, u32 b) { return with_carry(u64{a} + b); });
  define.scalar("s_sub_u32 s_sub_co_u32", [](u32 a, u32 b) { return with_carry(u64{a} - b); });
  define.scalar("s_add_i32 s_add_co_i32", [](i32 a, i32 b) { return with_overflow(i64{a} + b); });
  define.scalar("s_sub_i32 s_sub_co_i32", [](i32 a, i32 b) { return with_overflow(i64{a} - b); });
  define.scalar("s_addc_u32 s_add_co_ci_u32",
                [](u32 a, u32 b, Scc scc) { return with_carry(u64{a} + b + scc.value); });
  define.scalar("s_subb_u32 s_sub_co_ci_u32",
                [](u32 a, u32 b, Scc scc) { return with_carry(u64{a} - b - scc.value); });
  define.scalar("s_add_nc_u64", [](u64 a, u64 b) { return a + b; });
  define.scalar("s_sub_nc_u64", [](u64 a, u64 b) { return a - b; });
  define.scalar("s_mul_u64", [](u64 a, u64 b) { return a * b; });
  define.scalar("s_mul_i32", [](u32 a, u32 b) { return a * b; });
  define.scalar("s_mul_hi_u32", [](u32 a, u32 b) { return u32(u64{a} * b >> 32); });
  define.scalar("s_mul_hi_i32", [](i32 a, i32 b) { return i32(i64{a} * b >> 32); });
  define.scalar("s_min_i32", [](i32 a, i32 b) { return Flagged{std::min(a, b), a < b}; });
  define.scalar("s_min_u32", [](u32 a, u32 b) { return Flagged{std::min(a, b), a < b}; });
  define.scalar("s_max_i32", [](i32 a, i32 b) { return Flagged{std::max(a, b), a >= b}; });
  define.scalar("s_max_u32", [](u32 a, u32 b) { return Flagged{std::max(a, b), a >= b}; });
  define.scalar("s_abs_i32", [](i32 a) { return nonzero(u32(std::abs(i64{a}))); });
  define.scalar("s_absdiff_i32",
                [](u32 a, u32 b) { return nonzero(u32(std::abs(i64{i32(a - b)}))); });
  define_shift_add<1>(define);
  define_shift_add<2>(define);
  define_shift_add<3>(define);
  define_shift_add<4>(define);

  define.scalar("s_movk_i32", [](Short k) { return k.value; });
  define.scalar("s_cmovk_i32",
                [](Short k, Old<u32> old, Scc scc) { return scc.value ? k.value : old.value; });
  define.scalar("s_addk_i32 s_addk_co_i32",
                [](Short k, Old<i32> old) { return with_overflow(i64{old.value} + i32(k.value)); });
  define.scalar("s_mulk_i32", [](Short k, Old<u32> old) { return old.value * k.value; });

  define.scalar("s_sext_i32_i8", [](u32 a) { return i32(i8(a)); });
  define.scalar("s_sext_i32_i16", [](u32 a) { return i32(i16(a)); });
  define.scalar("s_flbit_i32 s_cls_i32", [](u32 a) { return sign_bits_above(a); });
  define.scalar("s_flbit_i32_i64 s_cls_i32_i64", [](i64 a) { return sign_bits_above(u64(a)); });
  define.scalar("s_pack_ll_b32_b16", [](u32 a, u32 b) { return (a & 0xffff) | b << 16; });
  define.scalar("s_pack_lh_b32_b16", [](u32 a, u32 b) { return (a & 0xffff) | (b & 0xffff0000); });
  define.scalar("s_pack_hl_b32_b16", [](u32 a, u32 b) { return a >> 16 | b << 16; });
  define.scalar("s_pack_hh_b32_b16", [](u32 a, u32 b) { return a >> 16 | (b & 0xffff0000); });
  define.scalar("s_bitreplicate_b64_b32", [](u32 a) {
    u64 doubled = 0;
    for (int bit = 0; bit < 32; ++bit) doubled |= u64{a >> bit & 1} * 3 << 2 * bit;
    return doubled;
  });
}

}  // namespace

void define_scalar(Table& table, const Features&) {
  define_bitwise<u32>(table, "32");
  define_bitwise<u64>(table, "64");
  define_arithmetic({table});
}

}  // namespace emulator
