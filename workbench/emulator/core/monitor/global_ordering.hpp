// Finds accesses to global memory that nothing orders, by the memory models in LLVM's AMDGPU guide.
//
// Waves of one workgroup share their caches, so a barrier or a flag orders them. Two workgroups may
// be on different dies, each with its own L2. A store then reaches a load only if it was written
// back, a coherent flag passed between them, and the loader then invalidated its caches. A store
// or a load that is itself coherent needs no write-back or no invalidation.
#pragma once

#include <array>
#include <optional>

#include "global_access.hpp"
#include "monitor/findings.hpp"
#include "monitor/global_shadow.hpp"
#include "monitor/releases.hpp"

namespace emulator {

class GlobalOrdering {
 public:
  GlobalOrdering(FindingLog& log, GlobalShadow& shadow) : log_(log), shadow_(shadow) {}

  void start(const Workgroup& group);
  void accessing(const GlobalAccess& access);
  void issued(const Wave& wave, const Transfer& transfer);
  void arrived(const Wave& wave);
  void barrier_opened() { opened_ = arriving_; }
  void barrier_passed(const Wave& wave) { learn(waves_[wave.id].known, opened_); }
  // Thousands of workgroups can wait at once, and each would keep a walk of the whole graph.
  void paused() { heard_ = acquired_ = {}; }

 private:
  struct Knowledge {
    GroupProgress group;
    const Release* heard = nullptr;
    const Release* acquired = nullptr;  // what it had heard at its last invalidation
    bool has_stored = false;
  };
  // An operation that the wave has not waited for. A write-back covers the stores in `flushes`.
  struct InFlight {
    Queue queue;
    u32 serial, step;
    std::vector<u32> flushes;
  };
  struct WaveState {
    Knowledge known;
    std::deque<InFlight> in_flight;
  };
  struct Load {
    u32 waves = 0;  // that have run it
    bool is_replicated = false;
  };
  struct Visit;

  Knowledge& settled(const Wave& wave);
  void learn(Knowledge& to, const Knowledge& from);
  void arrive_at(Knowledge& meeting, const Wave& wave);
  GlobalMark mark_of(const GlobalAccess& access) const;
  const Release* release_of(const GlobalAccess& access, GlobalMark mark);
  void note_replication(const GlobalAccess& access);
  ShadowPage& page_at(const u8* host);
  void read(const Visit& visit);
  void write(const Visit& visit);
  void hear(const Visit& visit, u32 cell);
  void check(const Visit& visit, GlobalMark earlier, u32 cell);
  std::optional<Hazard> judge(const Visit& visit, GlobalMark earlier);

  FindingLog& log_;
  GlobalShadow& shadow_;
  u32 workgroup_ = 0;
  std::vector<WaveState> waves_;
  std::vector<Load> loads_;  // by instruction
  std::unordered_set<u64> first_loads_;
  Knowledge arriving_, opened_, through_lds_;
  Releases releases_;
  Hearsay heard_, acquired_;
  std::array<std::pair<u64, ShadowPage*>, 256> recent_pages_{};
};

}  // namespace emulator
