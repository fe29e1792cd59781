"""Compare results: significance tests, pairs of runs, and verification against a record."""
