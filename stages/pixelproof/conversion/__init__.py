"""Convert a source's `Collection` to the stored arrays of a data set, and report on the result.

`convert.convert_collection` is the entry point. The package uses the terms of `sources` and `splitting`, and these:

- spool: The decoded images in temporary files. A row is an index into them.
- fingerprint: A 64-bit hash of an image's resized pixels.
- content fingerprint: A 64-bit hash of the original image, which does not depend on the data set's settings.
- levels: The pair `(low, high)` of 16-bit values that are mapped to 0 and 255.
"""
