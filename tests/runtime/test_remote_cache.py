"""Share results between clones through a DVC remote on a local S3 server."""

import json
import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import ExitStack

import pytest
import requests

from projects import AVX2, SSE4, wait_until

ACCESS_KEY = "test-key"
SECRET_KEY = "test-secret"
S3_ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": ACCESS_KEY,
    "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
    "AWS_EC2_METADATA_DISABLED": "true",
}
SERVER_COMMAND = [
    "weed",
    "server",
    "-dir=s3",
    "-ip=127.0.0.1",
    "-ip.bind=127.0.0.1",
    "-s3",
    "-s3.config=s3.json",
    "-master.volumeSizeLimitMB=16",
    "-volume.minFreeSpace=0",
    "-master.raftHashicorp",
    "-master.telemetry=false",
    "-s3.port.iceberg=0",
]
PORT_OPTIONS = [
    f"{service}.{port}" for service in ("s3", "master", "volume", "filer") for port in ("port", "port.grpc")
]


def find_free_ports(count):
    """Return `count` distinct TCP ports that are currently free on the loopback interface."""
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [server_socket.getsockname()[1] for server_socket in sockets]


@pytest.fixture
def s3_url(tmp_path):
    """Start a SeaweedFS server with the bucket "results", and yield its URL."""
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS (weed) is not on PATH; .ci/run installs it from conda-forge")
    credentials = {"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}
    identity = {"name": "test", "credentials": [credentials], "actions": ["Admin"]}
    (tmp_path / "s3").mkdir()
    (tmp_path / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = dict(zip(PORT_OPTIONS, find_free_ports(len(PORT_OPTIONS)), strict=True))
    command = [*SERVER_COMMAND, *(f"-{option}={port}" for option, port in ports.items())]
    url = f"http://127.0.0.1:{ports['s3.port']}"
    log_path = tmp_path / "s3.log"
    with log_path.open("w") as log:
        server = subprocess.Popen(command, cwd=tmp_path, stdout=log, stderr=log, start_new_session=True)

    def is_server_ready():
        assert server.poll() is None, log_path.read_text()
        try:
            requests.get(url, timeout=2)
        except requests.RequestException:
            time.sleep(0.2)
            return False
        return True

    try:
        wait_until(is_server_ready)
        import s3fs

        s3fs.S3FileSystem(endpoint_url=url, key=ACCESS_KEY, secret=SECRET_KEY).mkdir("results")
        yield url
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def test_third_clone_reuses_runs_trained_by_two_others(s3_url, project, built, tmp_path):
    project.run("dvc", "remote", "add", "--default", "shared", "s3://results/cache")
    project.run("dvc", "remote", "modify", "shared", "endpointurl", s3_url)
    project.commit()
    clones = [project.clone(tmp_path / name) for name in ("first", "second", "third")]
    for clone, kernel_environment in zip(clones, ({}, AVX2, SSE4), strict=True):
        clone.environment |= kernel_environment | S3_ENVIRONMENT
    first, second, third = clones
    for clone, run_name in ((first, "mlp"), (second, "cnn")):
        assert f"train@{run_name}" in clone.run_dvc_repro("--pull", f"render@{run_name}")
        clone.run("dvc", "push", "--run-cache")

    executed_stages = third.run_dvc_repro("--pull")
    assert "report" in executed_stages
    assert executed_stages.isdisjoint({"train@mlp", "train@cnn"})
    assert third.run_pixelproof_repro() == set()
    assert third.hash_outputs() == built.hash_outputs()
    for clone in clones:
        assert clone.run("git", "status", "--porcelain") == ""
