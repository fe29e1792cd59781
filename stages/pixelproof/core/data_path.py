"""Resolve a data set's `path`, which may name a DVC remote so that each machine can set its own directory."""

from pathlib import Path

from pixelproof.errors import InputError

REMOTE_PREFIX = "remote://"
_CONFIG_NAMES = ("config.local", "config")  # in DVC's order of precedence


def resolve_data_path(path: str, project_root: Path = Path()) -> Path:
    """Return the local path for `path`: either `remote://NAME[/SUBDIRECTORY]`, or a path relative to the project."""
    if not path.startswith(REMOTE_PREFIX):
        return project_root / path
    remote_name, _, subdirectory = path.removeprefix(REMOTE_PREFIX).partition("/")
    url = _read_remote_url(remote_name, project_root / ".dvc")
    if url is None:
        raise InputError(
            f"params.yaml has the path {path}, but this project has no DVC remote named {remote_name}. "
            f"Run `dvc remote add --local {remote_name} DIRECTORY`."
        )
    directory = project_root / ".dvc" / Path(url).expanduser()  # DVC resolves a url relative to its config file.
    if "://" in url or not directory.exists():
        raise InputError(
            f"params.yaml has the path {path}, but that remote's url, {url}, is not a directory on this machine. "
            f"Run `dvc remote modify --local {remote_name} url DIRECTORY`."
        )
    return directory.resolve() / subdirectory


def _read_remote_url(remote_name: str, dvc_directory: Path) -> str | None:
    from configobj import ConfigObj, ConfigObjError  # DVC's own parser for these files

    for config_name in _CONFIG_NAMES:
        config_path = dvc_directory / config_name
        try:
            config = ConfigObj(str(config_path), encoding="utf-8", interpolation=False)
        except (ConfigObjError, UnicodeDecodeError) as error:
            raise InputError(f"{config_path} is invalid: {error} Fix that line.") from None
        # DVC writes the second form in an experiment's temporary copy.
        sections = {**config, **{f'remote "{name}"': section for name, section in config.get("remote", {}).items()}}
        for section_name, section in sections.items():
            if section_name.lower() == f'remote "{remote_name.lower()}"' and "url" in section:
                return str(section["url"])
    return None
