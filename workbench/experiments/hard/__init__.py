"""Hard cases for an attention kernel: made, run, explained and shrunk."""
