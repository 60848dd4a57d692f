#include "isa/signature.hpp"

namespace emulator {

void add(Table& table, std::string_view names, const Definition& definition,
         std::string_view suffix) {
  while (!names.empty()) {
    std::string name(names.substr(0, names.find(' ')));
    names.remove_prefix(std::min(names.size(), name.size() + 1));
    if (const auto star = name.find('*'); star != std::string::npos) name.replace(star, 1, suffix);
    if (!table.emplace(name, definition).second) throw std::logic_error(name + " is defined twice");
  }
}

Definition alu_definition(const Slot* value, const Slot* flag, std::span<const Slot> inputs) {
  Definition definition{.pipe = Pipe::salu, .flow = Flow::mix, .syntax = "alu"};
  if (value) {
    definition.slots.push_back(*value);
    definition.result_dwords = value->dwords;
  }
  if (flag) definition.slots.push_back(*flag);
  int position = 0;
  for (Slot slot : inputs) {
    slot.msb_field = position < kDestinationMsb ? position : -1;
    slot.position = position++;
    definition.slots.push_back(slot);
  }
  return definition;
}

Definition vector_definition(LaneKernel kernel, const Slot* value, bool flag,
                             std::span<const Slot> inputs, const Traits& traits) {
  static constexpr Slot mask = output(1, "mask");
  Definition definition = alu_definition(value, flag ? &mask : nullptr, inputs);
  definition.execute = execute_vector;
  definition.kernel = kernel;
  definition.saturating = traits.saturating;
  definition.pipe = traits.pipe;
  definition.flow = traits.flow;
  definition.keeps_half = traits.keeps_half;
  definition.syntax = traits.syntax;
  return definition;
}

}  // namespace emulator
