// How a memory instruction treats the caches. emulator/cache_policy.py explains the fields.
#pragma once

#include "lanes.hpp"

namespace emulator {

// Each scope takes in those before it.
enum class Scope : u8 { wave, compute_unit, shader_engine, device, system };
enum class Reuse : u8 { regular, non_temporal, high_priority, last_use, write_back };

struct CachePolicy {
  Scope scope = Scope::wave;
  Reuse near = Reuse::regular, far = Reuse::regular;
  bool writes_back = false, invalidates = false, deferred = false, non_volatile = false;
};

}  // namespace emulator
