"""A local HTTP server that simulates working and failing mirrors of one pinned file."""

import gzip
import hashlib
import random
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

CONTENT = random.Random(0).randbytes(200_000)
COMPRESSED_CONTENT = gzip.compress(CONTENT)
PINNED_FILE = {"name": "data", "bytes": len(CONTENT), "sha256": hashlib.sha256(CONTENT).hexdigest()}
INTERRUPTION_OFFSET = 50_000
ERROR_PAGE = b"<html>Sorry</html>"
BODY_BY_SCENARIO = {
    "wrong_content": gzip.compress(CONTENT[::-1]),
    "captive_portal": b"<html>",
    "oversized": bytes(3_000_000),
    "decompressed": CONTENT,
}


class Request(NamedTuple):
    scenario: str
    range_header: str | None


class MirrorHandler(BaseHTTPRequestHandler):
    """Serves /<scenario>/<file>. A scenario that is a number responds with that status code."""

    def do_GET(self):
        scenario = self.path.split("/")[1]
        range_header = self.headers["Range"]
        is_first = all(request.scenario != scenario for request in self.server.requests)
        self.server.requests.append(Request(scenario, range_header))
        offset = int(range_header.removeprefix("bytes=").removesuffix("-")) if range_header else 0
        with suppress(ConnectionError):
            if scenario.startswith("interrupted"):
                self.serve_interrupted(scenario, offset, is_first)
            else:
                self.serve_scenario(scenario, offset, is_first)

    def serve_scenario(self, scenario, offset, is_first):
        match scenario:
            case _ if scenario.isdecimal():
                self.send_body(int(scenario), ERROR_PAGE)
            case "unavailable_once" if is_first:
                self.send_body(503, ERROR_PAGE)
            case "short_retry_after" if is_first:
                self.send_body(429, b"", {"Retry-After": 1})
            case "long_retry_after":
                self.send_body(429, b"", {"Retry-After": 3600})
            case "redirect":
                self.send_body(302, b"", {"Location": self.path.replace("redirect", "valid")})
            case "redirect_loop":
                self.send_body(302, b"", {"Location": self.path})
            case "malformed_redirect":
                self.send_body(302, b"", {"Location": "http://[broken"})
            case "content_encoding":
                self.send_body(200, gzip.compress(COMPRESSED_CONTENT), {"Content-Encoding": "gzip"})
            case "short_responses":
                headers = {"Content-Length": len(COMPRESSED_CONTENT) - offset}
                self.send_body(206 if offset else 200, COMPRESSED_CONTENT[offset : offset + 4000], headers)
            case "unresponsive":
                self.server.shutdown_event.wait(10)
            case "slow":
                self.send_body(200, b"", {"Content-Length": len(COMPRESSED_CONTENT)})
                for index in range(500):
                    self.wfile.write(COMPRESSED_CONTENT[index : index + 1])
                    time.sleep(0.02)
            case _:
                self.send_body(200, BODY_BY_SCENARIO.get(scenario, COMPRESSED_CONTENT))

    def serve_interrupted(self, scenario, offset, is_first):
        """Close the first response early. `scenario` selects the response to the range request that follows."""
        if is_first:
            prefix = COMPRESSED_CONTENT[:INTERRUPTION_OFFSET]
            if scenario == "interrupted_corrupt_prefix":
                prefix = bytes(INTERRUPTION_OFFSET)
            self.send_body(200, prefix, {"Content-Length": len(COMPRESSED_CONTENT)})
        elif not offset or scenario == "interrupted_range_ignored":
            self.send_body(200, COMPRESSED_CONTENT)
        elif scenario.startswith("interrupted_range_status_"):
            self.send_body(int(scenario.removeprefix("interrupted_range_status_")), b"")
        else:
            self.send_body(206, COMPRESSED_CONTENT[offset:])

    def send_body(self, status_code, body, headers=None):
        self.send_response(status_code)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def run_mirror_server():
    """Yield a running server on the loopback interface. It has a `url`, and lists the `requests` that it received."""
    with ThreadingHTTPServer(("127.0.0.1", 0), MirrorHandler) as server:
        server.requests = []
        server.shutdown_event = threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown_event.set()
            server.shutdown()
