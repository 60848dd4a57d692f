"""The studies' experiments on an NVIDIA Hopper GPU: rerun where there is one, else as recorded."""
