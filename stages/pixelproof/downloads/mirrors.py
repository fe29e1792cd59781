"""Download each archive from the first mirror that serves it, and cache HTTP downloads for all of a user's projects."""

import hashlib
import logging
import re
import shutil
import time
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from filelock import FileLock

from pixelproof.downloads.settings import Download, PinnedFile
from pixelproof.downloads.transfer import RetryPolicy, TransferError, download_url
from pixelproof.downloads.unpack import ContentMismatchError, compute_size_limit, extract_files
from pixelproof.errors import InputError, format_list

MAX_LISTED_FAILURE_COUNT = 40

logger = logging.getLogger(__name__)


class MirrorDownloader:
    """Downloads pinned files, and records the cause of each failed attempt for the error message."""

    def __init__(self, cache_directory: Path, retry_policy: RetryPolicy | None = None) -> None:
        self._cache_directory = cache_directory
        self._retry_policy = retry_policy or RetryPolicy()
        self._failures: list[str] = []

    def download_files(self, download: Download, mirrors: list[str], output_directory: Path) -> None:
        """Create `output_directory` and write the verified files of `download` to it.

        Each of `mirrors` is an HTTP or HTTPS URL, a file URL or a directory. Raise InputError if all of them fail for
        an archive.
        """
        output_directory.mkdir()
        ordered_mirrors = list(mirrors)
        for archive_name, files in download.group_files_by_archive().items():
            for mirror in ordered_mirrors:
                if self._try_mirror(mirror, archive_name, files, output_directory):
                    break
            else:
                latest_failures = self._failures[-MAX_LISTED_FAILURE_COUNT:]
                raise InputError(
                    f"No mirror served a valid {archive_name}.{format_list(latest_failures)}\n"
                    "Set PIXELPROOF_MIRROR to a directory or URL that contains <download>/<file>, "
                    "or try `make demo`, which needs no download."
                )
            # The next archive starts at this mirror, so that it does not wait for the timeouts of the failed ones.
            ordered_mirrors.remove(mirror)
            ordered_mirrors.insert(0, mirror)

    def _try_mirror(self, mirror: str, archive_name: str, files: list[PinnedFile], output_directory: Path) -> bool:
        """Extract `files` from one mirror's archive. Return whether that succeeded."""
        url_parts = urlsplit(mirror)
        if url_parts.scheme in ("http", "https"):
            return self._try_url(f"{mirror.rstrip('/')}/{archive_name}", archive_name, files, output_directory)
        directory = Path(url2pathname(url_parts.path) if url_parts.scheme == "file" else mirror).expanduser()
        return self._try_directory(directory, archive_name, files, output_directory)

    def _try_directory(
        self, directory: Path, archive_name: str, files: list[PinnedFile], output_directory: Path
    ) -> bool:
        """Extract `files` from the archive in `directory`. A missing .gz file may be there in decompressed form."""
        archive_path = directory / archive_name
        if not archive_path.exists() and archive_path.suffix == ".gz" and archive_path.with_suffix("").is_file():
            archive_path = archive_path.with_suffix("")
        try:
            extract_files(archive_path, archive_name, files, output_directory)
            return True
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            self._record_failure(str(archive_path), "no such file")
        except ContentMismatchError as error:
            self._record_failure(str(archive_path), str(error))
        return False

    def _try_url(self, url: str, archive_name: str, files: list[PinnedFile], output_directory: Path) -> bool:
        """Extract `files` from the cached archive. If that is missing or corrupt, download it from `url`."""
        self._cache_directory.mkdir(parents=True, exist_ok=True)
        cache_path = self._cache_directory / _compute_cache_key(*sorted(file.sha256 for file in files))
        with FileLock(cache_path.with_suffix(".lock")):
            if cache_path.exists():
                try:
                    extract_files(cache_path, archive_name, files, output_directory)
                    return True
                except ContentMismatchError:
                    logger.warning("The cached %s is corrupt, so it is downloaded again.", archive_name)
                    cache_path.unlink()
            # Each URL has its own partial file, because mirrors compress the same content to different bytes.
            partial_path = cache_path.with_suffix(f".{_compute_cache_key(url)}.part")
            if not self._download_with_retries(url, partial_path, archive_name, files, output_directory):
                return False
            shutil.move(partial_path, cache_path)
            for stale_path in self._cache_directory.glob(f"{cache_path.name}.*.part"):
                stale_path.unlink()
        return True

    def _download_with_retries(
        self, url: str, partial_path: Path, archive_name: str, files: list[PinnedFile], output_directory: Path
    ) -> bool:
        """Download `url` to `partial_path` and extract `files`. Return whether that succeeded.

        It fails after an error that is not retryable, after `max_stalled_attempts` consecutive attempts without
        progress, or if a download from offset 0 does not contain the pinned files.
        """
        policy = self._retry_policy
        stalled_count = 0
        max_size_reached = 0
        has_restarted = False
        while True:
            partial_path.touch()
            initial_size = partial_path.stat().st_size
            try:
                download_url(url, partial_path, compute_size_limit(files), policy)
                extract_files(partial_path, archive_name, files, output_directory)
                return True
            except ContentMismatchError as error:
                self._record_failure(url, str(error))
                partial_path.unlink()
                if not initial_size or has_restarted:
                    return False
                # The bytes of an earlier attempt may be the cause, so the download restarts once from offset 0.
                max_size_reached = 0
                has_restarted = True
            except TransferError as error:
                self._record_failure(url, str(error))
                previous_max_size = max(max_size_reached, initial_size)
                max_size_reached = max(max_size_reached, partial_path.stat().st_size)
                has_progressed = max_size_reached >= previous_max_size + policy.min_progress_bytes
                stalled_count = 0 if has_progressed else stalled_count + 1
                if not error.is_retryable or stalled_count == policy.max_stalled_attempts:
                    return False
                backoff = policy.initial_backoff * 2 ** max(0, stalled_count - 1)
                time.sleep(max(error.retry_after, backoff))

    def _record_failure(self, location: str, cause: str) -> None:
        """Record why the URL or path `location` failed. A user name and password in the URL are omitted."""
        redacted_location = re.sub(r"//[^/]*@", "//", location)
        self._failures.append(f"{redacted_location}: {cause}")


def _compute_cache_key(*parts: str) -> str:
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()[:32]
