"""Experiments on Composable Kernel's own code, and the study ck-race."""
