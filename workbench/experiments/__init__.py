"""Many runs at once: sweeps, hard cases, baselines, calibration and measurements."""
