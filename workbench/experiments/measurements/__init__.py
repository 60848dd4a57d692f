"""Reads what was measured on a GPU, and sets it beside our counts and model."""
