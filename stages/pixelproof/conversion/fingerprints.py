"""Compute the 64-bit hashes that identify images."""

import hashlib

from PIL import Image

JPEG_START_MARKER = b"\xff\xd8"
JPEG_APP0_MARKER = b"\xff\xe0"
JPEG_APP15_MARKER = b"\xff\xef"
JPEG_COMMENT_MARKER = b"\xff\xfe"


def compute_fingerprint(content: bytes) -> bytes:
    """Return the first 8 bytes of the SHA-256 digest of `content`. Arrays store them as a little-endian uint64."""
    return hashlib.sha256(content).digest()[:8]


def compute_content_fingerprint(file_content: bytes, image: Image.Image) -> bytes:
    """Return a fingerprint of a file that does not depend on its metadata, or on the data set's `size` and `color`.

    It is computed from the decoded `image`, except for a JPEG file, which is decoded at a scale that depends on `size`.
    """
    if file_content.startswith(JPEG_START_MARKER):
        return compute_fingerprint(_strip_jpeg_metadata(file_content))
    return compute_fingerprint(repr(image.size).encode() + image.tobytes())


def _strip_jpeg_metadata(content: bytes) -> bytes:
    """Remove the leading comment and application segments, such as EXIF and XMP. The JFIF header (APP0) is retained."""
    retained_segments = [JPEG_START_MARKER]
    offset = len(JPEG_START_MARKER)
    while True:
        marker = content[offset : offset + 2]
        is_metadata = JPEG_APP0_MARKER <= marker <= JPEG_APP15_MARKER or marker == JPEG_COMMENT_MARKER
        if not is_metadata:
            return b"".join([*retained_segments, content[offset:]])
        # The 2-byte marker is followed by a big-endian 2-byte length, which counts itself but not the marker.
        segment_end = offset + 2 + int.from_bytes(content[offset + 2 : offset + 4])
        if marker == JPEG_APP0_MARKER:
            retained_segments.append(content[offset:segment_end])
        offset = segment_end
