// Stands in for ROCm's older bfloat16 header.
#pragma once

#include "hip_bf16.h"

using hip_bfloat16 = __bf16;
