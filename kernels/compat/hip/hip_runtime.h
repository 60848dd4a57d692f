// Stands in for ROCm's header of this name, so that ordinary HIP compiles with no ROCm installed.
#pragma once

#include "detail/core.h"
#include "detail/host_api.h"
#include "detail/math.h"
#include "detail/qualifiers.h"
#include "detail/vector_types.h"
