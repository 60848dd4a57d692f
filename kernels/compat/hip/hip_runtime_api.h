// Stands in for ROCm's header of this name.
#pragma once

#include "detail/host_api.h"
