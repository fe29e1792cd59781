"""Extracting and verifying the pinned files of an archive in a local mirror directory."""

import io
import tarfile
import zipfile

import pytest
from mirror_server import COMPRESSED_CONTENT, CONTENT, PINNED_FILE

from pixelproof.downloads.mirrors import MirrorDownloader
from pixelproof.downloads.settings import Download
from pixelproof.errors import InputError

EXPECTED_FILES = {"data": CONTENT}


def extract_from_directory(directory, archive_name):
    """Use `directory` as the mirror, and extract to `directory / "raw"`. Return each file's content by its name."""
    download = Download(files=[{**PINNED_FILE, "archive": archive_name}])
    MirrorDownloader(directory / "cache").download_files(download, [directory.as_uri()], directory / "raw")
    return {path.name: path.read_bytes() for path in (directory / "raw").iterdir()}


def write_archive(path, content_by_name):
    """Write a .zip or .tar.gz file, depending on the suffix of `path`."""
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in content_by_name.items():
                archive.writestr(name, content)
        return
    with tarfile.open(path, "w:gz") as archive:
        for name, content in content_by_name.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


@pytest.mark.parametrize("archive_name", ["all.tar.gz", "all.zip"])
def test_extraction_writes_only_pinned_members(tmp_path, archive_name):
    write_archive(tmp_path / archive_name, {"../escaped": b"x", "nested/readme": b"x", "nested/data": CONTENT})
    assert extract_from_directory(tmp_path, archive_name) == EXPECTED_FILES
    assert not (tmp_path / "escaped").exists()


@pytest.mark.parametrize(
    "archive_name, content_by_name, cause",
    [
        ("all.tar.gz", {"other": b"x"}, "does not contain data"),
        ("all.zip", {"other": b"x"}, "does not contain data"),
        ("all.tar.gz", {"data": CONTENT + b"x"}, "longer than its pinned"),
        ("all.zip", {"data": CONTENT + b"x"}, "longer than its pinned"),
        ("all.tar.gz", {"oversized": bytes(9_000_000)}, "the archive exceeds"),
    ],
)
def test_extraction_rejects_unexpected_content(tmp_path, archive_name, content_by_name, cause):
    write_archive(tmp_path / archive_name, content_by_name)
    with pytest.raises(InputError, match=cause):
        extract_from_directory(tmp_path, archive_name)
    assert sum(path.stat().st_size for path in (tmp_path / "raw").iterdir()) <= len(CONTENT)


def test_extraction_rejects_truncated_zip(tmp_path):
    archive_path = tmp_path / "all.zip"
    write_archive(archive_path, {"data": CONTENT})
    archive_path.write_bytes(archive_path.read_bytes()[:-30])
    with pytest.raises(InputError, match="corrupt or truncated"):
        extract_from_directory(tmp_path, "all.zip")


def test_extraction_rejects_truncated_gzip(tmp_path):
    (tmp_path / "data.gz").write_bytes(COMPRESSED_CONTENT[:1000])
    with pytest.raises(InputError, match="corrupt or truncated"):
        extract_from_directory(tmp_path, "data.gz")


def test_directory_mirror_accepts_decompressed_file(tmp_path):
    (tmp_path / "data").write_bytes(CONTENT)
    assert extract_from_directory(tmp_path, "data.gz") == EXPECTED_FILES
