"""The kernels that serve a problem, ours and the user's."""
