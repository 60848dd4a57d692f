// HIP's maths, from the headers that clang ships for it and that hipcc uses too.
#pragma once

#include <float.h>
#include <limits.h>
#include <stddef.h>
#include <stdint.h>

#if __has_include(<cmath>)
#include <cmath>
#include <cstdlib>
#else
#define __HIPCC_RTC__  // the headers' mode for a machine with no C++ library
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define WB_NO_CXX_LIBRARY
#endif

// clang-format off: each of these needs those before it.
#include <__clang_hip_libdevice_declares.h>
#include "device_library.h"
#include <__clang_hip_math.h>
#ifndef WB_NO_CXX_LIBRARY
#include <__clang_cuda_math_forward_declares.h>
#endif
#include <__clang_hip_cmath.h>
// clang-format on

#ifdef WB_NO_CXX_LIBRARY
#undef __HIPCC_RTC__
#endif
