"""Other people's attention kernels, to compare ours with: Triton's and AMD's assembly."""
