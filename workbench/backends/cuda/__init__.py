"""NVIDIA Hopper GPUs, through the CUDA driver."""
