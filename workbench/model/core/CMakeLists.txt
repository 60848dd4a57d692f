cmake_minimum_required(VERSION 3.24)
project(workbench_model LANGUAGES CXX)

if(NOT COMMAND nanobind_add_module)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(nanobind CONFIG REQUIRED)
endif()

nanobind_add_module(_scheduler NOMINSIZE module.cpp)
target_compile_features(_scheduler PRIVATE cxx_std_20)
install(TARGETS _scheduler LIBRARY DESTINATION workbench/model)
