"""Encode PNG files with the same bytes on every system. Pillow's output depends on the system's build of zlib.

The compressor is a minimal deflate (RFC 1951): one block, the fixed Huffman code, and only matches at distance 1, which
is run-length encoding. Its tokens are integers: 0 to 255 are literal bytes, 256 ends the block, and `256 + length` is a
match of `length` bytes.
"""

import struct
import zlib

import numpy as np
from numpy.typing import NDArray

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
BIT_DEPTH = 8
GRAYSCALE_COLOR_TYPE = 0
RGB_COLOR_TYPE = 2
PAETH_FILTER_TYPE = 4

ZLIB_HEADER = b"\x78\x01"
BLOCK_HEADER_BITS = (1, 1, 0)  # The block is the final one, and uses the fixed Huffman code.
END_OF_BLOCK = 256
MIN_MATCH_LENGTH = 3
MAX_MATCH_LENGTH = 257  # Deflate allows 258, but that length has a special code.
DISTANCE_1_CODE = "00000"


def encode_png(pixels: NDArray[np.uint8], title: str = "") -> bytes:
    """Return a PNG file of `pixels`, whose shape is (height, width) for grayscale or (height, width, 3) for RGB.

    `title` is stored as metadata, with a question mark for each character that is not in Latin-1.
    """
    height, width = pixels.shape[:2]
    color_type = GRAYSCALE_COLOR_TYPE if pixels.ndim == 2 else RGB_COLOR_TYPE
    residuals = _apply_paeth_filter(np.atleast_3d(pixels)).reshape(height, -1)
    scanlines = np.hstack([np.full((height, 1), PAETH_FILTER_TYPE, np.uint8), residuals]).ravel()
    checksum = struct.pack(">I", zlib.adler32(scanlines.tobytes()))

    # The three zeros select deflate compression, the standard filter method and no interlacing.
    chunks = [_encode_chunk(b"IHDR", struct.pack(">2I5B", width, height, BIT_DEPTH, color_type, 0, 0, 0))]
    if title:
        chunks.append(_encode_chunk(b"tEXt", b"Title\0" + title.encode("latin-1", "replace")))
    chunks.append(_encode_chunk(b"IDAT", ZLIB_HEADER + _deflate_bytes(scanlines) + checksum))
    chunks.append(_encode_chunk(b"IEND", b""))
    return PNG_SIGNATURE + b"".join(chunks)


def _encode_chunk(chunk_type: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + chunk_type + data + struct.pack(">I", zlib.crc32(chunk_type + data))


def _apply_paeth_filter(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Subtract from each value its Paeth predictor, modulo 256, which gives zeros in regions of constant color.

    `pixels` and the result have shape (height, width, channel_count).
    """
    padded = np.pad(pixels.astype(np.int16), ((1, 0), (1, 0), (0, 0)))
    left = padded[1:, :-1]
    above = padded[:-1, 1:]
    upper_left = padded[:-1, :-1]
    # These are the distances from the estimate `left + above - upper_left` to each neighbor.
    left_distance = abs(above - upper_left)
    above_distance = abs(left - upper_left)
    upper_left_distance = abs(left + above - 2 * upper_left)
    is_left_nearest = (left_distance <= above_distance) & (left_distance <= upper_left_distance)
    predictors = np.where(is_left_nearest, left, np.where(above_distance <= upper_left_distance, above, upper_left))
    residuals: NDArray[np.uint8] = (pixels - predictors).astype(np.uint8)
    return residuals


def _deflate_bytes(data: NDArray[np.uint8]) -> bytes:
    """Return the one-dimensional array `data` as a single deflate block."""
    padded_bits = _TOKEN_BITS[_tokenize_runs(data)]
    bits = np.concatenate([BLOCK_HEADER_BITS, padded_bits[padded_bits >= 0]])
    return np.packbits(bits, bitorder="little").tobytes()


def _tokenize_runs(data: NDArray[np.uint8]) -> NDArray[np.intp]:
    """Return the tokens of `data`. Each segment becomes a literal, and then one match or up to two more literals."""
    segment_starts = _find_segment_starts(data)
    repeat_counts = np.diff(segment_starts, append=len(data)) - 1
    literals = data[segment_starts].astype(np.intp)
    second_tokens = np.where(repeat_counts >= MIN_MATCH_LENGTH, END_OF_BLOCK + repeat_counts, literals)
    # Both arrays have shape (segment_count, 3). Only a segment of three bytes emits its third token.
    candidate_tokens = np.stack([literals, second_tokens, literals], 1)
    is_emitted = np.stack([repeat_counts >= 0, repeat_counts >= 1, repeat_counts == 2], 1)
    return np.append(candidate_tokens[is_emitted], END_OF_BLOCK)


def _find_segment_starts(data: NDArray[np.uint8]) -> NDArray[np.intp]:
    """Split each run of equal bytes into segments that one literal and one match can encode. Return their offsets."""
    max_segment_length = 1 + MAX_MATCH_LENGTH
    run_starts = np.flatnonzero(np.concatenate([[True], data[1:] != data[:-1]]))
    run_lengths = np.diff(run_starts, append=len(data))
    segment_counts = (run_lengths + max_segment_length - 1) // max_segment_length
    first_segment_indices = segment_counts.cumsum() - segment_counts
    indices_in_run = np.arange(segment_counts.sum()) - np.repeat(first_segment_indices, segment_counts)
    segment_starts: NDArray[np.intp] = np.repeat(run_starts, segment_counts) + indices_in_run * max_segment_length
    return segment_starts


def _encode_token(token: int) -> str:
    """Return the bits of `token` in stream order. RFC 1951 defines the codes in sections 3.2.5 and 3.2.6."""
    # Literals 0 to 143 have the 8-bit codes from 0x30, and literals 144 to 255 have the 9-bit codes from 0x190.
    if token < 144:
        return f"{0x30 + token:08b}"
    if token < END_OF_BLOCK:
        return f"{0x100 + token:09b}"
    length_offset = token - END_OF_BLOCK - MIN_MATCH_LENGTH
    if length_offset < 0:  # This is the end of the block. Matches of 1 or 2 bytes are never emitted.
        return "0000000"
    # A length is a symbol from 257 to 284 and 0 to 5 extra bits. Symbols below 280 have 7-bit codes, and the others
    # have the 8-bit codes from 0xC0.
    extra_bit_count = max(0, length_offset.bit_length() - 3)
    length_symbol = 257 + 4 * extra_bit_count + (length_offset >> extra_bit_count)
    length_code = f"{length_symbol - 256:07b}" if length_symbol < 280 else f"{0xC0 + length_symbol - 280:08b}"
    extra_bits = f"{length_offset:08b}"[::-1][:extra_bit_count]  # The least significant bit comes first.
    return length_code + extra_bits + DISTANCE_1_CODE


def _build_token_bits() -> NDArray[np.int8]:
    """Return a table with the bits of each token in a row, padded with -1."""
    codes = [_encode_token(token) for token in range(END_OF_BLOCK + MAX_MATCH_LENGTH + 1)]
    table = np.full((len(codes), max(map(len, codes))), -1, np.int8)
    for token, code in enumerate(codes):
        table[token, : len(code)] = [int(bit) for bit in code]
    return table


_TOKEN_BITS = _build_token_bits()
