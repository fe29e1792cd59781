"""Create timm's networks, and download their weights from Hugging Face and verify them against a pinned SHA-256."""

import errno
import hashlib
import importlib.util
from http import HTTPStatus
from pathlib import Path
from typing import Any

from safetensors.torch import load_file

from pixelproof.errors import InputError, suggest_choice
from pixelproof.formats.backbone import Backbone

WEIGHTS_FILE = "model.safetensors"


def get_pretrained_config(backbone: Backbone) -> Any:
    """Return timm's `PretrainedCfg` for `backbone`, with the mean, std and input size that its weights expect."""
    if not importlib.util.find_spec("timm"):
        raise InputError('Pretrained networks need timm. Run `pip install ".[pretrained]"` in the project.')
    import timm

    name = backbone.name.removeprefix("timm/")
    try:
        config = timm.get_pretrained_cfg(name)
    except RuntimeError:  # timm raises this for a known architecture with an unknown tag.
        config = None
    if not config or not config.hf_hub_id:
        suggestion = suggest_choice(name, timm.list_pretrained())
        if not suggestion.endswith("?"):  # No name is similar, and the list of all names is too long to print.
            suggestion = "See huggingface.co/timm."
        raise InputError(f"timm has no weights named {name}. {suggestion}")
    if not config.hf_hub_id.startswith("timm/") or config.input_size[0] != 3:
        raise InputError(
            f"{backbone.name} does not take RGB images, or its weights are not hosted at huggingface.co/timm. "
            "Choose another backbone."
        )
    return config


def create_backbone(
    backbone: Backbone, class_count: int, requested_size: tuple[int, int], *, with_weights: bool
) -> tuple[Any, tuple[int, int]]:
    """Return the timm network, and the supported input (height, width) that is closest to `requested_size`.

    With a `class_count` of 0, the network has no classifier layer. If `with_weights` is false, nothing is downloaded.
    """
    config = get_pretrained_config(backbone)
    import timm

    name = backbone.name.removeprefix("timm/")
    options: dict[str, Any] = {}
    input_size = requested_size
    if config.fixed_input_size:
        patch_size = _parse_patch_size(name)
        if patch_size:
            height, width = requested_size
            input_size = (_round_to_multiple(height, patch_size), _round_to_multiple(width, patch_size))
            options["img_size"] = input_size
        else:
            input_size = tuple(config.input_size[1:])
    if with_weights:
        # timm loads the state dict, because it knows how the keys of each weights file map to the network's layers.
        weights = load_file(download_verified_weights(backbone, config.hf_hub_id))
        options |= {"pretrained": True, "pretrained_cfg_overlay": {"state_dict": weights}}
    return timm.create_model(name, num_classes=class_count, **options), input_size


def download_verified_weights(backbone: Backbone, repository: str) -> Path:
    """Return the path of the weights file of `repository` in Hugging Face's cache, and download it if necessary.

    Raise InputError if the download fails, if `backbone` has no pinned SHA-256, or if the file has a different one.
    """
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    revision = backbone.get_revision()
    cached_path = try_to_load_from_cache(repository, WEIGHTS_FILE, revision=revision)
    if isinstance(cached_path, str) and _compute_sha256(Path(cached_path)) == backbone.expected_sha256:
        return Path(cached_path)
    try:
        path = Path(hf_hub_download(repository, WEIGHTS_FILE, revision=revision))
    except Exception as error:  # The client also raises the exception types of its HTTP library.
        cause = _describe_download_error(error, repository, revision)
        raise InputError(f"Could not download {repository} from Hugging Face: {cause}") from None
    actual_sha256 = _compute_sha256(path)
    if not backbone.expected_sha256:
        raise InputError(
            f"{backbone.name} is not pinned. Add this beside its name in params.yaml: `sha256: {actual_sha256}`."
        )
    if actual_sha256 != backbone.expected_sha256:
        raise InputError(
            f"The weights of {backbone.name} have SHA-256 {actual_sha256}, not the pinned one. Remove {path.resolve()} "
            "if it is corrupt. If the weights were updated, set `revision` to the older commit, or pin the new hash."
        )
    return path


def _describe_download_error(error: BaseException, repository: str, revision: str) -> str:
    """Return the cause of a failed download and its remedy."""
    from huggingface_hub import errors, get_token

    if isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__:
        error = error.__cause__  # The client reports most failures as a cache miss.
    status = error.response.status_code if isinstance(error, errors.HfHubHTTPError) else None
    if isinstance(error, errors.OfflineModeIsEnabled):
        return "offline mode is on, and the weights are not in the cache. Unset HF_HUB_OFFLINE to download them once."
    if isinstance(error, errors.GatedRepoError):
        return (
            f"the model is gated. Accept its terms at huggingface.co/{repository}, then run `hf auth login` or set "
            "HF_TOKEN to a token of that account."
        )
    if isinstance(error, errors.RevisionNotFoundError):
        return f"it has no revision {revision}. Set `revision` in params.yaml to an existing commit or branch."
    if isinstance(error, errors.RemoteEntryNotFoundError):
        return f"it has no file {WEIGHTS_FILE} at revision {revision}. Choose another `revision` or another backbone."
    if status == HTTPStatus.TOO_MANY_REQUESTS or isinstance(error, errors.EgressLimitError):
        return "the rate limit is reached. Wait a few minutes, or set HF_TOKEN for a higher limit."
    if status == HTTPStatus.UNAUTHORIZED and get_token():
        return "the access token was rejected. Renew it with `hf auth login`, or correct or unset HF_TOKEN."
    if isinstance(error, errors.RepositoryNotFoundError | errors.DisabledRepoError) or status == HTTPStatus.NOT_FOUND:
        return "the repository does not exist, is disabled or is private. Check its name, or set HF_TOKEN."
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return f"access is denied (HTTP {status}). Check the permissions of HF_TOKEN, and any proxy or HF_ENDPOINT."
    if status:
        return f"the server returned HTTP {status}. Try again later, or set HF_ENDPOINT to a mirror."
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EROFS):
        return f"its cache cannot be written ({error.strerror}). Set HF_HOME to a writable directory with free space."
    return f"the request failed ({type(error).__name__}). Check the connection, or set HF_ENDPOINT to a mirror."


def _parse_patch_size(name: str) -> int | None:
    """Return the patch size in the name of a ViT or DeiT, and None for any other network.

    These two architectures resample their position embeddings to any number of patches.
    """
    architecture, _, suffix = name.partition("_patch")
    patch_size, _, _ = suffix.partition("_")
    if architecture.startswith(("vit_", "deit")) and patch_size.isdecimal():
        return int(patch_size)
    return None


def _round_to_multiple(value: int, factor: int) -> int:
    """Return the positive multiple of `factor` that is closest to `value`."""
    return max(1, round(value / factor)) * factor


def _compute_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
