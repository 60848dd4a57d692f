"""Finds LLVM, compiles and caches kernels, and reads code objects."""
