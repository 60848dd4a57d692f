cmake_minimum_required(VERSION 3.24)
project(fmha_workbench LANGUAGES CXX)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

# Only the emulator's SIMD levels, of which one is chosen at run time, may need more than any x86-64
# has. A -march=native in CXXFLAGS would tie every module to the CPU that built it.
foreach(flags CMAKE_C_FLAGS CMAKE_CXX_FLAGS)
  string(REGEX REPLACE " -m(arch=[^ ]*|avx[^ ]*|fma|bmi2?|f16c)" "" ${flags} " ${${flags}}")
endforeach()

add_subdirectory(workbench/emulator/core)
add_subdirectory(workbench/model/core)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")  # it takes arguments as that ABI passes them
  add_subdirectory(workbench/programs/core)
endif()

# An editable install reads these from the checkout, so that edits to them take effect at once.
if(NOT SKBUILD_STATE STREQUAL "editable")
  install(DIRECTORY kernels data docs notebooks DESTINATION workbench OPTIONAL
          PATTERN ".ipynb_checkpoints" EXCLUDE PATTERN "__pycache__" EXCLUDE)
endif()
