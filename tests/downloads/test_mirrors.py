"""Downloading over HTTP: retries, resumption, the choice of mirror, and the cache."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from mirror_server import COMPRESSED_CONTENT, CONTENT, INTERRUPTION_OFFSET, PINNED_FILE, run_mirror_server

from pixelproof.downloads.mirrors import MirrorDownloader
from pixelproof.downloads.settings import Download
from pixelproof.downloads.transfer import RetryPolicy
from pixelproof.errors import InputError

FAST_RETRY_POLICY = RetryPolicy(initial_backoff=0.01, read_timeout=1.5, throughput_window=0.3, min_progress_bytes=1000)
COMPRESSED_FILE = {**PINNED_FILE, "archive": "data.gz"}
EXPECTED_FILES = {"data": CONTENT}
# Each scenario maps to the reported cause and the number of attempts.
FAILURE_BY_SCENARIO = {
    "403": ("HTTP 403", 1),
    "404": ("HTTP 404", 1),
    "503": ("HTTP 503", 3),
    "unresponsive": ("timed out after 1.5 s", 3),
    "slow": ("too slow", 1),
    "wrong_content": ("data has SHA-256", 1),
    "captive_portal": ("data is truncated", 1),
    "oversized": ("the response exceeds", 1),
    "malformed_redirect": ("the URL or a redirect's target is malformed", 1),
    "long_retry_after": ("HTTP 429 with Retry-After 3,600 s", 1),
    "redirect_loop": ("TooManyRedirects", 1),
}


@pytest.fixture
def server():
    with run_mirror_server() as running_server:
        yield running_server


def download_from_mirrors(root, mirrors, output_name="raw", files=(COMPRESSED_FILE,)):
    """Download to `root / output_name`, with a cache in `root`. Return each written file's content by its name."""
    downloader = MirrorDownloader(root / "cache", FAST_RETRY_POLICY)
    downloader.download_files(Download(files=files), mirrors, root / output_name)
    return {path.name: path.read_bytes() for path in (root / output_name).iterdir()}


@pytest.mark.parametrize(
    "scenario",
    [
        "valid",
        "redirect",
        "unavailable_once",
        "decompressed",
        "content_encoding",
        "short_responses",
        "interrupted_range_status_416",
        "interrupted_range_status_501",
    ],
)
def test_download_succeeds_with_one_usable_mirror(server, tmp_path, scenario):
    assert download_from_mirrors(tmp_path, [f"{server.url}/{scenario}"]) == EXPECTED_FILES


def test_download_waits_for_retry_after(server, tmp_path):
    start_time = time.monotonic()
    assert download_from_mirrors(tmp_path, [f"{server.url}/short_retry_after"]) == EXPECTED_FILES
    assert time.monotonic() - start_time >= 1


@pytest.mark.parametrize("scenario", ["interrupted", "interrupted_range_ignored"])
def test_download_completes_with_one_range_request_after_interruption(server, tmp_path, scenario):
    assert download_from_mirrors(tmp_path, [f"{server.url}/{scenario}"]) == EXPECTED_FILES
    assert [request.range_header for request in server.requests] == [None, f"bytes={INTERRUPTION_OFFSET}-"]


def test_download_restarts_if_resumed_content_is_corrupt(server, tmp_path):
    assert download_from_mirrors(tmp_path, [f"{server.url}/interrupted_corrupt_prefix"]) == EXPECTED_FILES
    assert [request.range_header for request in server.requests] == [None, f"bytes={INTERRUPTION_OFFSET}-", None]


def test_download_skips_failing_mirrors(server, tmp_path):
    mirrors = [f"{server.url}/{scenario}" for scenario in [*FAILURE_BY_SCENARIO, "valid"]]
    assert download_from_mirrors(tmp_path, mirrors) == EXPECTED_FILES


def test_download_starts_next_archive_at_last_working_mirror(server, tmp_path):
    mirror_directory = tmp_path / "mirror"
    mirror_directory.mkdir()
    for name in ("first", "second"):
        (mirror_directory / name).write_bytes(CONTENT)
    files = [{**PINNED_FILE, "name": name} for name in ("first", "second")]
    downloaded_files = download_from_mirrors(tmp_path, [f"{server.url}/404", str(mirror_directory)], files=files)
    assert downloaded_files == {"first": CONTENT, "second": CONTENT}
    assert len(server.requests) == 1


def test_download_error_lists_each_attempt_without_password(server, tmp_path):
    url_with_password = server.url.replace("//", "//user:secret@")
    with pytest.raises(InputError, match=r"PIXELPROOF_MIRROR.*make demo") as error:
        download_from_mirrors(tmp_path, [f"{url_with_password}/{scenario}" for scenario in FAILURE_BY_SCENARIO])
    message = str(error.value)
    for scenario, (cause, attempt_count) in FAILURE_BY_SCENARIO.items():
        assert message.count(f"{server.url}/{scenario}/data.gz: {cause}") == attempt_count
    assert "secret" not in message


def test_cache_serves_concurrent_downloads_with_one_request(server, tmp_path):
    mirrors = [f"{server.url}/valid"]
    with ThreadPoolExecutor(4) as pool:
        futures = [pool.submit(download_from_mirrors, tmp_path, mirrors, f"raw{index}") for index in range(4)]
    assert [future.result() for future in futures] == [EXPECTED_FILES] * 4
    assert len(server.requests) == 1


def test_cache_replaces_corrupt_archive(server, tmp_path):
    mirrors = [f"{server.url}/valid"]
    download_from_mirrors(tmp_path, mirrors)
    (cache_path,) = (path for path in (tmp_path / "cache").iterdir() if not path.suffix)
    cache_path.write_bytes(COMPRESSED_CONTENT[:-100])
    assert download_from_mirrors(tmp_path, mirrors, "second") == EXPECTED_FILES
    assert cache_path.read_bytes() == COMPRESSED_CONTENT


def test_download_stage_uses_only_mirror_from_environment(server, unbuilt, tmp_path):
    with unbuilt.edit_params() as params:
        params["downloads"] = {"mine": {"mirrors": [f"{server.url}/valid"], "files": [COMPRESSED_FILE]}}
    unbuilt.environment |= {"PIXELPROOF_MIRROR": str(tmp_path / "mirror"), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    assert "make demo" in unbuilt.run_failing("python", "stages/download.py", "mine")
    assert not server.requests
    assert not list((unbuilt / "data/raw").iterdir())

    unbuilt.environment["PIXELPROOF_MIRROR"] = f"{server.url}/redirect/"
    unbuilt.run_stage_script("download", "mine")
    assert (unbuilt / "data/raw/mine/data").read_bytes() == CONTENT
