"""Unedited programs on the emulator: the HIP runtime, the Triton driver, and captures."""
