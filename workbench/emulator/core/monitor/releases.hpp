// What a flag tells the wave that loads it: how far other waves had come when it was stored.
#pragma once

#include <algorithm>
#include <deque>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "lanes.hpp"

namespace emulator {

// A wave's accesses before each of these steps were issued, were complete, and were written back
// from its die's L2.
struct Progress {
  u32 issued = 0, complete = 0, flushed = 0;

  void join(const Progress& other) {
    issued = std::max(issued, other.issued);
    complete = std::max(complete, other.complete);
    flushed = std::max(flushed, other.flushed);
  }
};
using GroupProgress = std::vector<Progress>;  // by wave

void join(GroupProgress& to, const GroupProgress& from);

// A node of a graph. A vector clock would be copied at each link of a chain of workgroups.
struct Release {
  const Release* earlier[2] = {};
  u32 workgroup = 0;  // as in a GlobalMark; 0 where the node only joins two others
  GroupProgress progress;
};

// Owns nodes, which last as long as the launch.
class Releases {
 public:
  const Release* add(Release release) { return &nodes_.emplace_back(std::move(release)); }
  const Release* joined(const Release* first, const Release* second);

 private:
  std::deque<Release> nodes_;
  const Release* last_join_ = nullptr;
};

// Answers questions about one node, and walks its graph only as far as they need.
class Hearsay {
 public:
  bool covers(const Release* root, u32 workgroup, int wave, u32 Progress::* level, u32 step);

 private:
  const Release* root_ = nullptr;
  std::deque<const Release*> frontier_;
  std::unordered_set<const Release*> seen_;
  std::unordered_map<u32, GroupProgress> known_;
};

}  // namespace emulator
