"""Saved results: their columns, their provenance, their files, and how two sets differ."""
