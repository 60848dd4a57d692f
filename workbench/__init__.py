"""A workbench for flash-attention kernels on AMD GPUs."""
