"""Make one attempt to download a URL to a file, resuming after the bytes that the file already contains."""

import time
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

import requests
import urllib3

from pixelproof.core.progress import create_progress_bar

RETRYABLE_STATUS_CODES = {408, 425, 429, 500, 502, 503, 504}
READ_BLOCK_BYTES = 1 << 16


@dataclass(frozen=True)
class RetryPolicy:
    """The timeouts and retry limits of a download. All durations are in seconds.

    Attributes:
        max_stalled_attempts: A mirror is abandoned after this many consecutive attempts without progress.
        min_progress_bytes: An attempt makes progress if it exceeds all earlier ones by at least this many bytes.
        initial_backoff: The delay before the second attempt. It doubles after each further stalled attempt.
        max_retry_after: The longest delay that a server may request with Retry-After.
        read_timeout: The longest time without receiving a byte.
        throughput_window: The interval over which the throughput is measured.
        min_throughput: The lowest accepted rate in bytes per second. CIFAR-10's own site can be as slow as 50,000.
    """

    max_stalled_attempts: int = 3
    min_progress_bytes: int = 10_000
    initial_backoff: float = 1
    max_retry_after: float = 120
    read_timeout: float = 15
    throughput_window: float = 20
    min_throughput: float = 10_000


class TransferError(Exception):
    """An attempt failed. If `is_retryable` is true, another one may succeed after `retry_after` seconds."""

    def __init__(self, cause: str, *, is_retryable: bool = False, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.is_retryable = is_retryable
        self.retry_after = retry_after


def download_url(url: str, output_path: Path, max_bytes: int, policy: RetryPolicy, *, resume: bool = True) -> None:
    """Download `url` to the existing file `output_path`, or raise TransferError.

    With `resume`, only the bytes after the file's current end are requested. If the server cannot serve that range, the
    file is overwritten. It never grows beyond `max_bytes`.
    """
    offset = output_path.stat().st_size if resume else 0
    headers = {"Accept-Encoding": "identity"}
    if offset:
        headers["Range"] = f"bytes={offset}-"
    try:
        with requests.get(url, headers=headers, stream=True, timeout=policy.read_timeout) as response:
            if offset and _is_range_rejected(response, offset):
                download_url(url, output_path, max_bytes, policy, resume=False)
                return
            _check_status(response, policy)
            body_offset = offset if response.status_code == HTTPStatus.PARTIAL_CONTENT else 0
            _write_body(response, output_path, body_offset, max_bytes, policy)
    except (requests.Timeout, urllib3.exceptions.TimeoutError):
        raise TransferError(f"timed out after {policy.read_timeout:g} s without data", is_retryable=True) from None
    except requests.exceptions.SSLError:
        raise TransferError("the TLS handshake or certificate verification failed") from None
    except requests.ConnectionError:
        raise TransferError("could not connect", is_retryable=True) from None
    except urllib3.exceptions.DecodeError:
        raise TransferError("the body does not match its Content-Encoding") from None
    except (requests.exceptions.InvalidSchema, ValueError):
        raise TransferError("the URL or a redirect's target is malformed") from None
    except urllib3.exceptions.HTTPError:
        raise TransferError("the connection was interrupted", is_retryable=True) from None
    except requests.RequestException as error:
        raise TransferError(type(error).__name__) from None


def _is_range_rejected(response: requests.Response, offset: int) -> bool:
    """Return whether the request for the bytes from `offset` must be repeated without a Range header."""
    if response.status_code != HTTPStatus.PARTIAL_CONTENT:
        return not response.ok and response.status_code not in RETRYABLE_STATUS_CODES
    # A range of an encoded body refers to the encoded bytes, but the file contains decoded bytes.
    is_encoded = response.headers.get("Content-Encoding", "identity") != "identity"
    expected_prefix = f"bytes {offset}-"
    return is_encoded or not response.headers.get("Content-Range", expected_prefix).startswith(expected_prefix)


def _check_status(response: requests.Response, policy: RetryPolicy) -> None:
    """Raise TransferError unless the status is 200 or 206."""
    if response.status_code in (HTTPStatus.OK, HTTPStatus.PARTIAL_CONTENT):
        return
    cause = f"HTTP {response.status_code}"
    retry_after = 0.0
    with suppress(urllib3.exceptions.InvalidHeader):
        retry_after = urllib3.Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    if retry_after > policy.max_retry_after:
        raise TransferError(f"{cause} with Retry-After {retry_after:,.0f} s; the limit is {policy.max_retry_after:g} s")
    raise TransferError(cause, is_retryable=response.status_code in RETRYABLE_STATUS_CODES, retry_after=retry_after)


def _write_body(
    response: requests.Response, output_path: Path, offset: int, max_bytes: int, policy: RetryPolicy
) -> None:
    """Write the body at `offset`, which is 0 or the file's size. Raise TransferError if it is too large or too slow."""
    content_length = response.headers.get("Content-Length", "")
    is_size_known = content_length.isdecimal() and "Content-Encoding" not in response.headers
    total_bytes = offset + int(content_length) if is_size_known else None
    file_name = response.url.split("?")[0].split("/")[-1]
    window_start = time.monotonic()
    window_bytes = 0
    with (
        output_path.open("ab" if offset else "wb") as file,
        create_progress_bar(file_name, total_bytes, "B", unit_scale=True, initial=offset) as progress_bar,
    ):
        # `read1` returns the bytes that have arrived. `read` would block until a slow server has filled the block.
        while block := response.raw.read1(READ_BLOCK_BYTES, decode_content=True):
            if max(total_bytes or 0, file.tell() + len(block)) > max_bytes:
                raise TransferError(f"the response exceeds {max_bytes:,} bytes, the limit for the pinned files")
            file.write(block)
            progress_bar.update(len(block))
            window_bytes += len(block)
            elapsed_seconds = time.monotonic() - window_start
            if elapsed_seconds >= policy.throughput_window:
                throughput = window_bytes / elapsed_seconds
                if throughput < policy.min_throughput:
                    raise TransferError(f"too slow, at {throughput:,.0f} bytes per second")
                window_start = time.monotonic()
                window_bytes = 0
