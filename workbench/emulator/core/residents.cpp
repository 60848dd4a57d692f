#include "residents.hpp"

#include <algorithm>
#include <utility>

namespace emulator {

Resident::Resident(const Dispatch& dispatch, const std::optional<MonitorOptions>& options,
                   Exchange& exchange, const std::atomic<bool>& stop)
    : monitor(options ? std::make_unique<Monitor>(*dispatch.program, *options) : nullptr),
      runner(dispatch, monitor.get(), nullptr, exchange, stop),
      console(dispatch.console) {
  console.attach(runner.group);
}

void Admission::announce() {
  ++turn_;
  hopeless_ = 0;
  changed_.notify_all();
}

template <class Test>
Resident* Residents::take(Test test) {
  const auto found =
      std::ranges::find_if(waiting_, [&](Resident* one) { return test(one->runner); });
  if (found == waiting_.end()) return nullptr;
  Resident* const resident = *found;
  waiting_.erase(found);
  ++admission_.running_;
  return resident;
}

Resident* Residents::start(u64 position) {
  if (spare_.empty()) spare_.push_back(all.emplace_back(make_()).get());
  Resident* const resident = spare_.back();
  spare_.pop_back();
  resident->runner.start(admission_.workgroups_[position], position);
  return resident;
}

Resident* Residents::next() {
  Admission& shared = admission_;
  std::unique_lock lock(shared.mutex_);
  for (bool has_slept = false; !stop_;) {
    const bool any_left = shared.started_ < shared.workgroups_.size();
    const bool can_start = any_left && shared.under_way_ < shared.capacity_;
    // At a barrier of the whole grid, each arrival is news to all who wait, but frees none.
    if (!(has_just_set_aside_ && can_start))
      if (Resident* resident = take([](Runner& one) { return one.has_news(); })) return resident;
    if (can_start) {
      ++shared.under_way_, ++shared.running_;
      const u64 position = shared.started_++;
      lock.unlock();
      return start(position);
    }
    if (!any_left && waiting_.empty()) break;

    // One that counts its tries may give up, and only running it shows that another never will.
    auto may_go_on = [](Runner& one) { return !one.is_stuck(); };
    if (!shared.running_ || has_slept)
      if (Resident* resident = take(may_go_on)) return resident;
    const bool is_hopeless =
        std::ranges::all_of(waiting_, [](Resident* one) { return one->runner.is_stuck(); });
    if (is_hopeless && std::exchange(hopeless_in_turn_, shared.turn_) != shared.turn_)
      if (++shared.hopeless_ == shared.threads_) shared.changed_.notify_all();
    if (shared.hopeless_ == shared.threads_ && !waiting_.empty()) hang();
    has_slept =
        shared.changed_.wait_for(lock, std::chrono::milliseconds(50)) == std::cv_status::timeout;
  }
  if (stop_ && admission_.hopeless_ == shared.threads_ && !waiting_.empty()) hang();
  if (!stop_) --shared.threads_, shared.announce();
  return nullptr;
}

void Residents::finished(Resident& resident) {
  spare_.push_back(&resident);
  has_just_set_aside_ = false;
  const std::lock_guard lock(admission_.mutex_);
  --admission_.running_, --admission_.under_way_;
  admission_.announce();
}

void Residents::set_aside(Resident& resident) {
  waiting_.push_back(&resident);
  has_just_set_aside_ = true;
  if (resident.monitor) resident.monitor->paused();
  const std::lock_guard lock(admission_.mutex_);
  --admission_.running_;
  admission_.announce();
}

void Residents::hang() const {
  const u64 unstarted = admission_.workgroups_.size() - admission_.started_;
  const Resident* first =
      std::ranges::min(waiting_, {}, [](Resident* one) { return one->runner.group.index; });
  throw first->runner.hang(
      unstarted ? "the device holds " + std::to_string(admission_.capacity_) +
                      " of these workgroups at once, all of them wait, and so the other " +
                      std::to_string(unstarted) + " cannot start"
                : "every workgroup that has not ended waits, so none will change that memory");
}

}  // namespace emulator
