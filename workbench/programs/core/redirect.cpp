// An audit module for the dynamic loader (see rtld-audit(7)): whoever asks for HIP's library, by
// any name or path, gets ours.
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

namespace {

char ours[PATH_MAX];

// With any suffix, such as .7, and with the hash that a repaired wheel adds after a hyphen.
bool is_library(const char* file, const char* stem) {
  const size_t length = strlen(stem);
  return !strncmp(file, stem, length) &&
         (file[length] == '.' || (file[length] == '-' && strncmp(file + length, "-builtins", 9)));
}

}  // namespace

#pragma GCC visibility push(default)

extern "C" unsigned la_version(unsigned) {
  Dl_info self;
  if (!dladdr(ours, &self)) return 0;
  const int folder = strrchr(self.dli_fname, '/') - self.dli_fname;
  snprintf(ours, sizeof ours, "%.*s/libamdhip64.so", folder, self.dli_fname);
  return 1;
}

// A bare name is left until the loader tries it in a folder: the loader then remembers the library
// under that name, which it needs when it checks symbol versions.
extern "C" char* la_objsearch(const char* name, uintptr_t*, unsigned stage) {
  const char* const slash = strrchr(name, '/');
  if (slash && is_library(slash + 1, "libamdhip64")) return ours;
  // ROCm's own hipRTC needs no GPU, so ours is only the last resort.
  if (slash && is_library(slash + 1, "libhiprtc") && stage == LA_SER_DEFAULT) return ours;
  return const_cast<char*>(name);
}
