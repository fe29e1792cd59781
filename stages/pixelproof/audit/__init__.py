"""Find probable label errors, near-duplicates across splits and outliers."""
