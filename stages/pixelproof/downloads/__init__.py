"""Download files from mirrors, and verify them against a pinned size and SHA-256 digest."""
