"""Find related images, and assign them to the same split. The functions take arrays and plain values.

The package uses these terms:

- row: The index of an image.
- thumbnail: An image in 8-bit grayscale, resized to 32 by 32 pixels.
- detail: The result of a band-pass filter on a thumbnail.
- copy: A near-duplicate whose detail is almost equal without a shift, such as a re-encoded image.
- link: A pair of rows whose images are identical or near-duplicates.
- component: A connected component of the graph whose edges are the links.
- burst: A sequence of frames of one scene, in which each frame is a near-duplicate of the next.
- group key: A uint64 that is equal for images that are connected by links or by group names.
"""
