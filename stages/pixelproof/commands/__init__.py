"""The `pixelproof` command. It provides only what DVC lacks, and no stage imports it."""
