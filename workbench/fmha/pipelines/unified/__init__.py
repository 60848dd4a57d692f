"""The unified pipeline: its tiers, its arguments, and the call on a paged cache."""
