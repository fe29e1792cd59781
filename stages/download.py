"""Download and verify the files of one entry of `downloads`.  Usage: python stages/download.py DOWNLOAD"""

import os

from platformdirs import user_cache_path

from pixelproof.core import paths
from pixelproof.core.stage import Stage, run_stage
from pixelproof.downloads.mirrors import MirrorDownloader
from pixelproof.downloads.settings import Download


def download_raw_data(stage: Stage, download_name: str) -> None:
    """Write the pinned files to data/raw/. If PIXELPROOF_MIRROR is set, it replaces the mirrors in params.yaml."""
    download = stage.settings(f"downloads.{download_name}", Download)
    mirror_override = os.environ.get("PIXELPROOF_MIRROR")
    mirrors = [f"{mirror_override.rstrip('/')}/{download_name}"] if mirror_override else download.mirrors
    downloader = MirrorDownloader(user_cache_path("pixelproof"))
    with stage.publishing():
        downloader.download_files(download, mirrors, stage.output(paths.raw(download_name)))
    print(f"{download_name}: {len(download.files)} file(s) verified")


if __name__ == "__main__":
    run_stage(download_raw_data)
