"""The emulator and the cycle model, held to a real GPU."""
