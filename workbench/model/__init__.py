"""The cycle model: replays executed instructions on one compute unit, and scales to the device."""
