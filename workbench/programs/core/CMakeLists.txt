# The libamdhip64 that programs load under `workbench exec`, and the module that makes them load it.

file(STRINGS calls.txt lines REGEX "^[^#]")
string(REGEX MATCHALL "[A-Za-z0-9_]+" calls "${lines}")
list(TRANSFORM calls REPLACE ".+" "FORWARD(\\0)")
list(JOIN calls "\n" calls)
file(CONFIGURE OUTPUT calls.inc CONTENT "${calls}\n")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS calls.txt)

# A program asks for each symbol in a version, such as hip_4.2. The loader wants that version to
# exist, and then accepts a symbol that has none.
set(versions "hip_profiler_ext {};\n")
foreach(major RANGE 4 9)
  foreach(minor RANGE 31)
    string(APPEND versions "hip_${major}.${minor} {};\n")
  endforeach()
endforeach()
file(CONFIGURE OUTPUT versions.map CONTENT "${versions}")

add_library(amdhip64 SHARED connection.cpp exports.cpp)
target_include_directories(amdhip64 PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_options(amdhip64 PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/versions.map LINKER:-z,nodelete)
add_library(redirect MODULE redirect.cpp)

find_package(Threads REQUIRED)
foreach(library amdhip64 redirect)
  # They need no C++ library, so a program may bring any.
  target_compile_features(${library} PRIVATE cxx_std_20)
  target_compile_options(${library} PRIVATE -Os -Wall -Wextra -Wno-missing-field-initializers
    -fno-exceptions -fno-rtti -fvisibility=hidden)
  target_link_options(${library} PRIVATE LINKER:--as-needed -static-libgcc)
  target_link_libraries(${library} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  install(TARGETS ${library} LIBRARY DESTINATION workbench/programs/hip)
endforeach()
