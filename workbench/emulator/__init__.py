"""The instruction-level emulator: a decoder in Python over a core in C++."""
