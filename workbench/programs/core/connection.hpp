// Carries a call to the Python process that emulates the device. hip/host.py is the other end.
#pragma once

#include <stdint.h>

using u64 = uint64_t;

// What the x86-64 calling convention passes in memory. A call with fewer arguments only shows us
// some of its caller's frame.
struct StackWords {
  u64 words[14];
};

// The other end knows each call's types, and picks the arguments out of these words.
struct Call {
  const char* name;
  u64 registers[6];
  StackWords stack;
};

// Starts the other process if need be, and serves it until it gives the call's result.
u64 forward(const Call& call);

// Registrations come before main. They are kept until the first real call, so that a program
// which makes none starts no process, and so that a forked child can make them again. The first
// argument of each is its fat binary.
void remember(const Call& registration);
void forget(const Call& unregistration);
