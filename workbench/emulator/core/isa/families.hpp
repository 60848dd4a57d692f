// Each file of this folder adds one family of instructions to a target's table.
#pragma once

#include <initializer_list>
#include <string_view>

#include "program.hpp"

namespace emulator {

void define_control(Table& table, const Features& features);
void define_scalar(Table& table, const Features& features);
void define_integer(Table& table, const Features& features);
void define_float(Table& table, const Features& features);
void define_compare(Table& table, const Features& features);
void define_convert(Table& table, const Features& features);
void define_cross_lane(Table& table, const Features& features);
void define_matrix(Table& table, const Features& features);
void define_lds(Table& table, const Features& features);
void define_global(Table& table, const Features& features);
void define_tensor(Table& table, const Features& features);

// Adds a definition under each of the space-separated `names`, with `*` standing for `suffix`.
// Where generations spell one instruction differently, all spellings are listed.
// Being cold keeps the compiler from spending minutes on the code that fills the tables.
[[gnu::cold]] void add(Table& table, std::string_view names, const Definition& definition,
                       std::string_view suffix = "");

constexpr int kDestinationMsb = 3;

constexpr Slot output(int position, const char* type = "registers", int dwords = 0,
                      const char* given = "text") {
  return {true, position, type, dwords, given, kDestinationMsb};
}

constexpr Slot input(int position, int msb_field = -1, const char* type = "registers",
                     int dwords = 0, const char* given = "text") {
  return {false, position, type, dwords, given, msb_field};
}

}  // namespace emulator
