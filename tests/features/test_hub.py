"""Pinned backbones, and the error message for each failure of a download from a local mock of Hugging Face."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from pixelproof.errors import InputError
from pixelproof.features.hub import get_pretrained_config
from pixelproof.formats.backbone import PINNED_WEIGHTS, Backbone
from projects import REPOSITORY, Project

# The requested revision selects the response: its status, its headers, and the expected text of the error message.
RESPONSES = {
    "gated": (403, {"X-Error-Code": "GatedRepo"}, "the model is gated"),
    "token": (401, {"X-Error-Message": "Invalid credentials in Authorization header"}, "token was rejected"),
    "file": (404, {"X-Error-Code": "EntryNotFound"}, "no file model.safetensors at revision file"),
    "revision": (404, {"X-Error-Code": "RevisionNotFound"}, "no revision revision"),
    "repository": (404, {"X-Error-Code": "RepoNotFound"}, "does not exist"),
    "limit": (429, {}, "rate limit"),
    "forbidden": (403, {}, "access is denied"),
    "outage": (503, {}, "HTTP 503"),
}
SCRIPT = """
import json, sys, time
from pixelproof.errors import InputError
from pixelproof.features.hub import download_verified_weights
from pixelproof.formats.backbone import Backbone

time.sleep = lambda seconds: None  # The client's retry delays would take minutes.
messages = {}
for revision in sys.argv[1:]:
    try:
        download_verified_weights(Backbone(name="resnet18", revision=revision), "timm/resnet18.a1_in1k")
    except InputError as error:
        messages[revision] = str(error)
print(json.dumps(messages))
"""


class HubHandler(BaseHTTPRequestHandler):
    """Sends the entry of `RESPONSES` for the revision in the request's path."""

    def do_HEAD(self):
        status, headers, _ = RESPONSES.get(self.path.split("/")[-2], (404, {}, ""))
        self.send_response(status)
        for name, value in {**headers, "Content-Length": "0"}.items():
            self.send_header(name, value)
        self.end_headers()

    do_GET = do_HEAD

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub_url():
    with ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def collect_messages(directory, revisions, **environment):
    """Return the error message for each of `revisions`. It uses a subprocess, as the client reads HF_* on import."""
    project = Project(directory)
    project.environment |= {"HF_HOME": str(directory), "HF_HUB_CACHE": str(directory / "hub"), "NO_PROXY": "127.0.0.1"}
    project.environment |= {"HF_HUB_OFFLINE": "0", "HF_TOKEN": "hf_test", "PYTHONPATH": str(REPOSITORY / "stages")}
    project.environment |= environment
    return json.loads(project.run(sys.executable, "-c", SCRIPT, *revisions).splitlines()[-1])


def test_download_errors_name_their_cause(tmp_path, hub_url):
    messages = collect_messages(tmp_path, RESPONSES, HF_ENDPOINT=hub_url)
    for revision, (_, _, expected_text) in RESPONSES.items():
        assert expected_text in messages[revision]
        assert "connection" not in messages[revision]
        assert "hf_test" not in messages[revision]


def test_download_error_names_offline_mode(tmp_path, hub_url):
    messages = collect_messages(tmp_path, ["main"], HF_ENDPOINT=hub_url, HF_HUB_OFFLINE="1")
    assert "Unset HF_HUB_OFFLINE" in messages["main"]


def test_backbone_short_names_resolve_to_pinned_weights():
    assert Backbone(name="ResNet50") == Backbone(name="timm/resnet50.a1_in1k")
    assert Backbone(name="resnet50").expected_sha256 == PINNED_WEIGHTS["resnet50"].sha256
    assert Backbone(name="convnext_tiny").expected_sha256 is None


def test_backbone_rejects_a_repository_outside_timm():
    with pytest.raises(ValueError, match=r"huggingface\.co/timm"):
        Backbone(name="facebook/dinov2-small")


@pytest.mark.parametrize("name", ["resnet18.unknown_tag", "unknown_architecture"])
def test_pretrained_config_rejects_an_unknown_name(name):
    with pytest.raises(InputError, match=f"timm has no weights named {name}"):
        get_pretrained_config(Backbone(name=name))


def test_built_in_weights_use_their_pinned_commit():
    for name, weights in PINNED_WEIGHTS.items():
        assert Backbone(name=name).get_revision() == weights.commit
    assert Backbone(name="resnet18", revision="main").get_revision() == "main"
    assert Backbone(name="resnet18", sha256="0" * 64).get_revision() == "main"
    assert Backbone(name="convnext_tiny").get_revision() == "main"
