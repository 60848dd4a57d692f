"""Figures over DataFrames, and in `widgets` the controls that drive them."""
