"""What it saves to work out a wave's number once, and not at each load into LDS."""
