// Notes a load that its descriptor's range turns to zero because 32 bits could not hold the size.
#pragma once

#include "monitor/findings.hpp"
#include "wave.hpp"

namespace emulator {

void check_buffer_range(FindingLog& log, const Wave& wave, const Transfer& transfer);

}  // namespace emulator
