#include "monitor/releases.hpp"

namespace emulator {

void join(GroupProgress& to, const GroupProgress& from) {
  to.resize(std::max(to.size(), from.size()));
  for (u64 wave = 0; wave < from.size(); ++wave) to[wave].join(from[wave]);
}

const Release* Releases::joined(const Release* first, const Release* second) {
  auto holds = [](const Release* node, const Release* other) {
    return !other || node == other ||
           (node && (node->earlier[0] == other || node->earlier[1] == other));
  };
  if (holds(first, second)) return first;
  if (holds(second, first)) return second;
  // Neighbouring cells mostly join the same two.
  if (!last_join_ || last_join_->earlier[0] != first || last_join_->earlier[1] != second)
    last_join_ = add({{first, second}});
  return last_join_;
}

bool Hearsay::covers(const Release* root, u32 workgroup, int wave, u32 Progress::* level,
                     u32 step) {
  if (!root) return false;
  if (root != root_) {
    *this = {};
    frontier_ = {root_ = root};
  }
  auto is_enough = [&](const GroupProgress& progress) { return step < progress[wave].*level; };
  if (const auto found = known_.find(workgroup); found != known_.end() && is_enough(found->second))
    return true;
  while (!frontier_.empty()) {
    const Release& node = *frontier_.front();
    frontier_.pop_front();
    for (const Release* earlier : node.earlier)
      if (earlier && seen_.insert(earlier).second) frontier_.push_back(earlier);
    if (node.workgroup) join(known_[node.workgroup], node.progress);
    if (node.workgroup == workgroup && is_enough(node.progress)) return true;
  }
  return false;
}

}  // namespace emulator
