"""The right answer in float64, and the verdict on a kernel's."""
