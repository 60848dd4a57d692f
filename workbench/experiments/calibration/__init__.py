"""The cycle model against published measurements."""
