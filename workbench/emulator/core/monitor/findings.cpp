#include "monitor/findings.hpp"

#include <algorithm>

namespace emulator {
namespace {

// Wild addresses still widen the range, but are not counted byte by byte.
constexpr u64 kCountedBytes = 1 << 20;

int tighter(int a, int b) { return a < 0 ? b : b < 0 ? a : std::min(a, b); }

}  // namespace

void Finding::cover(u64 address, u64 size) {
  low = std::min(low, address);
  high = std::max(high, address + size);
  const u64 start = address % kCountedBytes, end = std::min(start + size, kCountedBytes);
  if (bytes.size() < end) bytes.resize(end);
  std::fill(bytes.begin() + start, bytes.begin() + end, true);
}

void Finding::merge(const Finding& other) {
  const int outstanding =
      count ? tighter(example.outstanding, other.example.outstanding) : other.example.outstanding;
  if (!count || other.workgroup < workgroup) {
    example = other.example;
    workgroup = other.workgroup;
  }
  example.outstanding = outstanding;
  count += other.count;
  first_waves |= other.first_waves;
  second_waves |= other.second_waves;
  low = std::min(low, other.low);
  high = std::max(high, other.high);
  bytes.resize(std::max(bytes.size(), other.bytes.size()));
  for (u64 index = 0; index < other.bytes.size(); ++index)
    if (other.bytes[index]) bytes[index] = true;
}

Finding& FindingLog::add(const Occurrence& occurrence) {
  Finding& finding =
      findings[{occurrence.hazard, occurrence.first.instruction, occurrence.second.instruction}];
  if (!finding.count) {
    finding.example = occurrence;
    finding.workgroup = workgroup;
  }
  finding.example.outstanding = tighter(finding.example.outstanding, occurrence.outstanding);
  finding.count += !finding.count || finding.last_seen != event;
  finding.last_seen = event;
  finding.first_waves |= 1u << occurrence.first.wave;
  finding.second_waves |= 1u << occurrence.second.wave;
  return finding;
}

void FindingLog::merge(const FindingLog& other) {
  for (const auto& [key, finding] : other.findings) findings[key].merge(finding);
}

}  // namespace emulator
