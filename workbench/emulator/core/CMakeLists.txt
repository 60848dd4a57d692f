cmake_minimum_required(VERSION 3.20)
project(workbench_emulator LANGUAGES CXX)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

# One module for each level of host SIMD; the package imports the best that the CPU can run.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(WORKBENCH_SIMD "avx512;avx2;plain" CACHE STRING "SIMD levels to build")
else()
  set(WORKBENCH_SIMD "plain" CACHE STRING "SIMD levels to build")
endif()
set(WORKBENCH_SANITIZE "" CACHE STRING "Value for -fsanitize, such as address,undefined")

set(flags_avx512 -march=x86-64-v4 -mprefer-vector-width=512)
set(flags_avx2 -march=x86-64-v3)
set(flags_plain "")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
# Products of 16-bit and 8-bit inputs are exact in f32, so fusing them changes no result.
set_source_files_properties(isa/matrix.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=fast
  SKIP_PRECOMPILE_HEADERS ON)

foreach(level IN LISTS WORKBENCH_SIMD)
  set(module _core_${level})
  nanobind_add_module(${module} NOMINSIZE NB_DOMAIN ${module} ${sources})
  target_compile_features(${module} PRIVATE cxx_std_20)
  target_include_directories(${module} PRIVATE .)
  target_precompile_headers(${module} PRIVATE <algorithm> <cmath> <functional> <map> <memory>
    <string> <vector>)
  target_compile_definitions(${module} PRIVATE WORKBENCH_MODULE=${module})
  target_compile_options(${module} PRIVATE ${flags_${level}} -O3 -Wall -Wextra -Wno-psabi
    -Wno-missing-field-initializers -ffp-contract=off -fno-math-errno -fno-trapping-math)
  target_link_libraries(${module} PRIVATE Threads::Threads)
  if(WORKBENCH_SANITIZE)
    target_compile_options(${module} PRIVATE -O1 -fsanitize=${WORKBENCH_SANITIZE}
      -fno-sanitize-recover=all)
    target_link_options(${module} PRIVATE -fsanitize=${WORKBENCH_SANITIZE})
  endif()
  install(TARGETS ${module} LIBRARY DESTINATION workbench/emulator)
endforeach()
