"""Kernel, Launch and the static report, as a user holds them."""
