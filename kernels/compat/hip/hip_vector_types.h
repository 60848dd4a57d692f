// Stands in for ROCm's header of this name.
#pragma once

#include "detail/vector_types.h"
