// Stands in for ROCm's header of this name, so that ordinary HIP compiles with no ROCm installed.
#pragma once

#include "detail/c_library.h"
#include "detail/core.h"
#include "detail/host_api.h"
#include "detail/intrinsics.h"
#include "detail/math.h"
#include "detail/vector_types.h"
