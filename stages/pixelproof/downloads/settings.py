"""The settings of one entry of `downloads` in params.yaml."""

from typing import Annotated

from pydantic import Field, StringConstraints

from pixelproof.params import Settings

FileName = Annotated[str, StringConstraints(pattern=r"^\w[\w.\-]*$")]


class PinnedFile(Settings):
    """A file with its expected size and digest, both after extraction.

    `archive` is the .gz, .tar, .tar.gz, .tgz or .zip file that mirrors serve it in, if any.
    """

    name: FileName
    archive: FileName | None = None
    bytes: int = Field(gt=0)
    sha256: Annotated[str, StringConstraints(pattern=r"^[0-9a-fA-F]{64}$", to_lower=True)]


class Download(Settings):
    """The files of one download, and the URLs or directories that serve them, in order of preference."""

    mirrors: list[str] = Field(default_factory=list)
    files: list[PinnedFile] = Field(min_length=1)

    def group_files_by_archive(self) -> dict[str, list[PinnedFile]]:
        """Return the files by the name to request from a mirror. A file without `archive` is requested by its name."""
        files_by_archive: dict[str, list[PinnedFile]] = {}
        for file in self.files:
            files_by_archive.setdefault(file.archive or file.name, []).append(file)
        return files_by_archive
