"""Lets any build of torch act as ROCm's, with the emulated GPU as its device "cuda"."""
