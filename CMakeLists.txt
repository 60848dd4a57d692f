cmake_minimum_required(VERSION 3.24)
project(fmha_workbench LANGUAGES CXX)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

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
