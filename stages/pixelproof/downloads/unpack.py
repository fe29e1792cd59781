"""Extract the pinned files from an archive and verify them. No file is written beyond its pinned size."""

import gzip
import hashlib
import tarfile
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import IO

from pixelproof.downloads.settings import PinnedFile

COPY_BLOCK_BYTES = 1 << 20
ARCHIVE_OVERHEAD_BYTES = 1 << 20
GZIP_MAGIC = b"\x1f\x8b"


class ContentMismatchError(Exception):
    """An archive is corrupt, or does not contain the pinned files. The caller adds the mirror to the message."""


def compute_size_limit(files: list[PinnedFile]) -> int:
    """Return the maximum size in bytes of an archive of `files`, with headroom for headers and a README."""
    return int(1.1 * sum(file.bytes for file in files)) + ARCHIVE_OVERHEAD_BYTES


def extract_files(archive_path: Path, archive_name: str, files: list[PinnedFile], output_directory: Path) -> None:
    """Write each of `files` from `archive_path` to `output_directory`, or raise ContentMismatchError.

    The suffix of `archive_name` selects the format. If `archive_name` is the pinned file's own name, the file is copied
    without extraction.
    """
    is_archive = archive_name != files[0].name
    with archive_path.open("rb") as raw_stream:
        # A browser or server may have decompressed a .gz file without renaming it.
        is_gzip = is_archive and raw_stream.peek(2).startswith(GZIP_MAGIC)
        stream: IO[bytes] = gzip.open(raw_stream) if is_gzip else raw_stream  # type: ignore[assignment]  # noqa: SIM115
        try:
            if is_archive and archive_name.endswith((".tar", ".tar.gz", ".tgz")):
                _extract_tar(stream, files, output_directory)
            elif is_archive and archive_name.lower().endswith(".zip"):
                _extract_zip(stream, files, output_directory)
            else:
                for file in files:
                    stream.seek(0)
                    _copy_and_verify_file(stream, file, output_directory)
        except (EOFError, zlib.error, gzip.BadGzipFile, tarfile.TarError, zipfile.BadZipFile) as error:
            raise ContentMismatchError(f"the archive is corrupt or truncated ({error})") from None


def _copy_and_verify_file(stream: IO[bytes], file: PinnedFile, output_directory: Path) -> None:
    """Copy at most `file.bytes` bytes from `stream`. Raise ContentMismatchError if the size or the digest differs."""
    digest = hashlib.sha256()
    copied_bytes = 0
    with (output_directory / file.name).open("wb") as output_file:
        while block := stream.read(min(COPY_BLOCK_BYTES, file.bytes - copied_bytes)):
            digest.update(block)
            output_file.write(block)
            copied_bytes += len(block)
    if copied_bytes < file.bytes:
        raise ContentMismatchError(f"{file.name} is truncated: {copied_bytes:,} of {file.bytes:,} bytes")
    if stream.read(1):
        raise ContentMismatchError(f"{file.name} is longer than its pinned {file.bytes:,} bytes")
    if digest.hexdigest() != file.sha256:
        raise ContentMismatchError(f"{file.name} has SHA-256 {digest.hexdigest()}, which is not the pinned digest")


def _extract_zip(stream: IO[bytes], files: list[PinnedFile], output_directory: Path) -> None:
    """Extract the members whose base names are those of `files`."""
    with zipfile.ZipFile(stream) as archive:
        members = {PurePosixPath(member.filename).name: member for member in archive.infolist() if not member.is_dir()}
        missing_names = [file.name for file in files if file.name not in members]
        if missing_names:
            raise ContentMismatchError(f"the archive does not contain {', '.join(missing_names)}")
        for file in files:
            try:
                with archive.open(members[file.name]) as member_stream:
                    _copy_and_verify_file(member_stream, file, output_directory)
            except RuntimeError as error:  # The member is encrypted, or its compression method is not supported.
                raise ContentMismatchError(f"the archive cannot be opened ({error})") from None


def _extract_tar(stream: IO[bytes], files: list[PinnedFile], output_directory: Path) -> None:
    """Extract the members whose base names are those of `files`, reading no further than the size limit."""
    remaining_files = {file.name: file for file in files}
    max_bytes = compute_size_limit(files)
    with tarfile.open(fileobj=stream, mode="r:") as archive:
        for member in archive:
            if member.offset_data + member.size > max_bytes:
                raise ContentMismatchError(f"the archive exceeds {max_bytes:,} bytes, the limit for the pinned files")
            member_name = PurePosixPath(member.name).name
            if member.isfile() and member_name in remaining_files:
                member_stream = archive.extractfile(member)
                assert member_stream
                _copy_and_verify_file(member_stream, remaining_files.pop(member_name), output_directory)
            if not remaining_files:
                return
    raise ContentMismatchError(f"the archive does not contain {', '.join(remaining_files)}")
