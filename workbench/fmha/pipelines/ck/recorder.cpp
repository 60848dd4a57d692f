// Stands in for HIP's runtime under caller.hpp, and prints each launch where HIP would make it.

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>

struct Dim3 {
  unsigned x, y, z;
};

namespace {
std::map<std::string, std::string> values;
Dim3 next_grid, next_block;
std::size_t next_lds;

// Kernels register before main, and perhaps before a global is constructed.
std::map<const void*, std::string>& kernel_names() {
  static std::map<const void*, std::string> names;
  return names;
}
}  // namespace

bool wb_dispatch();

const char* wb_value(const char* name) {
  const auto found = values.find(name);
  return found == values.end() ? nullptr : found->second.c_str();
}

int main(int count, char** words) {
  for (int index = 1; index < count; ++index) {
    const std::string word = words[index];
    values[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
  }
  std::puts(wb_dispatch() ? "wb-served" : "wb-refused");
}

extern "C" {
// Each kernel's name is given too, with the sizes of its arguments between commas.
int hipLaunchKernel(const void* kernel, Dim3 grid, Dim3 block, unsigned char** arguments,
                    std::size_t lds, void*) {
  const char* name = kernel_names()[kernel].c_str();
  std::printf("\nwb-launch %s %u %u %u %u %u %u %zu", name, grid.x, grid.y, grid.z, block.x,
              block.y, block.z, lds);
  for (char* sizes = const_cast<char*>(wb_value(name)); sizes && *sizes; ++arguments) {
    const std::size_t size = std::strtoul(sizes + (*sizes == ','), &sizes, 10);
    std::printf(" ");
    for (std::size_t byte = 0; byte < size; ++byte) std::printf("%02x", (*arguments)[byte]);
  }
  std::puts("");
  return 0;
}

int __hipPushCallConfiguration(Dim3 grid, Dim3 block, std::size_t lds, void*) {
  next_grid = grid, next_block = block, next_lds = lds;
  return 0;
}

int __hipPopCallConfiguration(Dim3* grid, Dim3* block, std::size_t* lds, void** stream) {
  *grid = next_grid, *block = next_block, *lds = next_lds, *stream = nullptr;
  return 0;
}

void __hipRegisterFunction(void*, const void* kernel, const char* name) {
  kernel_names()[kernel] = name;
}

void* __hipRegisterFatBinary(void* binary) { return binary; }
void __hipUnregisterFatBinary() {}
void __hipRegisterVar() {}
int hipGetDevice(int* device) { return *device = 0; }
int hipPeekAtLastError() { return 0; }
int hipGetLastError() { return 0; }
}
