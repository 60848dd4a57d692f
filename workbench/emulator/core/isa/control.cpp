// Branches, waits, barriers and hardware registers.
#include "console.hpp"
#include "isa/families.hpp"
#include "monitor/monitor.hpp"
#include "wave.hpp"

namespace emulator {
namespace {

constexpr Slot kLabel = input(0, -1, "label");
constexpr Slot kIgnored = input(0, -1, "immediate", 0, "optional");

void jump(Wave& wave, u32 target) {
  wave.next = target;
  wave.group->path_hash += scramble(wave.steps << 32 ^ u64(wave.id) << 26 ^ target);
}

template <class Condition>
Definition branch(Condition, const char* tested) {
  return {.execute =
              [](Wave& wave, const Instruction& instruction) {
                if (Condition{}(wave.read_scalar(instruction.src[1])))
                  jump(wave, instruction.target);
              },
          .pipe = Pipe::branch,
          .slots = {kLabel, input(1, -1, "registers", 0, tested)}};
}

u64 return_address(const Wave& wave, const Instruction& instruction) {
  return wave.group->code_base + instruction.pc + instruction.size;
}

void jump_to_address(Wave& wave, u64 address) {
  jump(wave, wave.group->program->index_at(address - wave.group->code_base));
}

void get_pc(Wave& wave, const Instruction& instruction) {
  wave.write_scalar(instruction.dst[0], return_address(wave, instruction));
}

void swap_pc(Wave& wave, const Instruction& instruction) {
  jump_to_address(wave, wave.read_scalar(instruction.src[0]));
  get_pc(wave, instruction);
}

void add_pc(Wave& wave, const Instruction& instruction) {
  jump_to_address(wave, return_address(wave, instruction) + wave.read_scalar(instruction.src[0]));
}

void call(Wave& wave, const Instruction& instruction) {
  get_pc(wave, instruction);
  jump(wave, instruction.target);
}

void end_wave(Wave& wave, const Instruction&) {
  for (int queue = 0; queue < kQueues; ++queue) wave.transfers.wait(wave, Queue(queue), 0);
  wave.state = Wave::State::ended;
  if (wave.group->monitor) wave.group->monitor->arrived(wave);
  wave.group->open_barrier();
}

void wait(Wave& wave, const Instruction& instruction) {
  for (int queue = 0; queue < kQueues; ++queue)
    if (instruction.wait[queue] >= 0)
      wave.transfers.wait(wave, Queue(queue), instruction.wait[queue]);
}

void signal_barrier(Wave& wave, const Instruction&) {
  ++wave.signals;
  if (wave.group->monitor) wave.group->monitor->arrived(wave);
  wave.group->open_barrier();
}

void await_barrier(Wave& wave, const Instruction&) {
  if (wave.group->waves.size() == 1)
    wave.barriers_passed = wave.group->barriers_opened;
  else
    wave.state = Wave::State::at_barrier;
}

void barrier(Wave& wave, const Instruction& instruction) {
  signal_barrier(wave, instruction);
  await_barrier(wave, instruction);
}

// The decoder gives a hardware register's field as `offset` and a width in `offset1`.
u32 field_of(const Instruction& instruction) {
  return u32(low_bits(instruction.offset1 & 63) << (instruction.offset & 31));
}

void get_register(Wave& wave, const Instruction& instruction) {
  const u32 field = u32(wave.read_scalar(instruction.src[0])) & field_of(instruction);
  wave.write_scalar(instruction.dst[0], field >> (instruction.offset & 31));
}

void set_register(Wave& wave, const Instruction& instruction) {
  if (instruction.dst[0].kind != Operand::scalar) return;
  const u32 value = u32(wave.read_scalar(instruction.src[0])) << (instruction.offset & 31);
  wave.set_mode((wave.sgpr[kMode] & ~field_of(instruction)) | (value & field_of(instruction)));
}

template <int kShift>
void set_mode_nibble(Wave& wave, const Instruction& instruction) {
  const u32 nibble = instruction.src[0].value & 0xf;
  wave.set_mode((wave.sgpr[kMode] & ~(0xf << kShift)) | nibble << kShift);
}

void set_index(Wave& wave, const Instruction& instruction) {
  wave.sgpr[kM0] = (wave.sgpr[kM0] & ~0xff) | (wave.read_scalar(instruction.src[0]) & 0xff);
}

// There is no clock here: the counter holds the number of instructions that the wave has run.
void read_clock(Wave& wave, const Instruction& instruction) {
  wave.write_scalar(instruction.dst[0], wave.steps);
}

void trap(Wave&, const Instruction&) { throw Fault("the kernel trapped"); }
// A wave sleeps while it waits for the host.
void sleep(Wave& wave, const Instruction&) { wave.group->console->answer(); }
void nothing(Wave&, const Instruction&) {}

void define_branches(Table& table) {
  auto set = [](u64 value) { return value != 0; };
  auto clear = [](u64 value) { return value == 0; };
  add(table, "s_cbranch_scc0", branch(clear, "scc"));
  add(table, "s_cbranch_scc1", branch(set, "scc"));
  add(table, "s_cbranch_vccz", branch(clear, "vcc"));
  add(table, "s_cbranch_vccnz", branch(set, "vcc"));
  add(table, "s_cbranch_execz", branch(clear, "exec"));
  add(table, "s_cbranch_execnz", branch(set, "exec"));
  add(table, "s_branch",
      {.execute = [](Wave& wave,
                     const Instruction& instruction) { jump(wave, instruction.target); },
       .pipe = Pipe::branch,
       .slots = {kLabel},
       .syntax = "leaves"});

  constexpr Slot link = output(0, "b64", 2), address = input(0, -1, "i64", 2);
  add(table, "s_getpc_b64 s_get_pc_i64", {.execute = get_pc, .pipe = Pipe::salu, .slots = {link}});
  add(table, "s_setpc_b64 s_set_pc_i64",
      {.execute = swap_pc, .pipe = Pipe::branch, .slots = {address}, .syntax = "leaves"});
  add(table, "s_add_pc_i64",
      {.execute = add_pc, .pipe = Pipe::branch, .slots = {address}, .syntax = "leaves"});
  add(table, "s_swappc_b64 s_swap_pc_i64",
      {.execute = swap_pc, .pipe = Pipe::branch, .slots = {link, address}});
  add(table, "s_call_b64 s_call_i64",
      {.execute = call, .pipe = Pipe::branch, .slots = {link, kLabel}});
  add(table, "s_endpgm", {.execute = end_wave, .slots = {kIgnored}, .syntax = "leaves"});
  add(table, "s_trap s_sethalt", {.execute = trap, .slots = {kIgnored}, .syntax = "leaves"});
}

void define_synchronisation(Table& table) {
  add(table,
      "s_waitcnt s_wait_loadcnt s_wait_storecnt s_wait_dscnt s_wait_kmcnt s_wait_asynccnt "
      "s_wait_tensorcnt s_wait_loadcnt_dscnt s_wait_storecnt_dscnt s_wait_idle",
      {.execute = wait, .pipe = Pipe::wait, .syntax = "wait"});
  add(table, "s_barrier", {.execute = barrier, .pipe = Pipe::barrier, .syntax = "arrives"});
  constexpr Slot id = input(0, -1, "barrier");
  add(table, "s_barrier_signal",
      {.execute = signal_barrier, .pipe = Pipe::barrier, .slots = {id}, .syntax = "arrives"});
  add(table, "s_barrier_wait", {.execute = await_barrier, .pipe = Pipe::barrier, .slots = {id}});
}

void define_state(Table& table) {
  constexpr Slot value = input(0, -1, "b32", 1), immediate = input(0, -1, "immediate");
  add(table, "s_getreg_b32",
      {.execute = get_register,
       .pipe = Pipe::salu,
       .slots = {output(0, "b32", 1), input(0, -1, "hwreg")}});
  add(table, "s_setreg_b32 s_setreg_imm32_b32",
      {.execute = set_register, .pipe = Pipe::salu, .slots = {output(0, "hwreg"), value}});
  add(table, "s_round_mode", {.execute = set_mode_nibble<0>, .slots = {immediate}});
  add(table, "s_denorm_mode", {.execute = set_mode_nibble<4>, .slots = {immediate}});
  add(table, "s_get_shader_cycles_u64",
      {.execute = read_clock, .pipe = Pipe::salu, .slots = {output(0, "b64", 2)}});
  // The decoder follows these two modes and applies them to the operands.
  add(table, "s_set_vgpr_msb", {.execute = nothing, .slots = {immediate}});
  add(table, "s_set_gpr_idx_on",
      {.execute = set_index,
       .pipe = Pipe::salu,
       .slots = {value, input(1, -1, "index_mode"), output(0, "b32", 1, "m0")}});
  add(table, "s_set_gpr_idx_off", {.execute = nothing, .pipe = Pipe::salu});

  add(table, "s_nop", {.execute = nothing, .pipe = Pipe::nop, .slots = {immediate}});
  add(table, "v_nop", {.execute = nothing, .pipe = Pipe::valu});
  add(table, "s_setprio s_setprio_inc_wg", {.execute = nothing, .slots = {immediate}});
  add(table, "s_sleep", {.execute = sleep, .slots = {immediate}});
  add(table,
      "s_delay_alu s_wait_alu s_wait_xcnt s_clause s_sendmsg s_wakeup s_icache_inv s_dcache_inv "
      "s_dcache_inv_vol s_dcache_wb s_incperflevel s_decperflevel s_ttracedata s_ttracedata_imm "
      "s_version s_prefetch_inst s_prefetch_inst_pc_rel s_prefetch_data s_prefetch_data_pc_rel "
      "s_buffer_prefetch_data global_prefetch_b8 flat_prefetch_b8",
      {.execute = nothing, .syntax = "hint"});
}

}  // namespace

void define_control(Table& table, const Features&) {
  define_branches(table);
  define_synchronisation(table);
  define_state(table);
}

}  // namespace emulator
