"""Pack the installed library as a wheel, which a project commits because pixelproof is on no package index."""

import base64
import hashlib
import io
import zipfile
from typing import Any

from packaging.markers import Marker
from packaging.requirements import Requirement

from pixelproof.core.library_pin import read_library_files

# The wheel's directory for the manual and the template's files.
DATA_PACKAGE = "pixelproof_project"
_WHEEL_METADATA = "Wheel-Version: 1.0\nGenerator: pixelproof\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def build_wheel(version: str, project_table: dict[str, Any], data_files: dict[str, bytes]) -> bytes:
    """Return a wheel of the library and `data_files`. `project_table` is the `[project]` table of pyproject.toml.

    The bytes are the same on every machine: the entries are sorted, have fixed attributes and are not compressed,
    because zlib's output differs between systems. Git compresses the file.
    """
    dist_info = f"pixelproof-{version}.dist-info"
    scripts = "".join(f"{name} = {target}\n" for name, target in project_table["scripts"].items())
    files = {f"pixelproof/{name}": content for name, content in read_library_files().items()}
    files |= {f"{DATA_PACKAGE}/{name}": content for name, content in sorted(data_files.items())}
    files[f"{dist_info}/METADATA"] = _format_metadata(version, project_table).encode()
    files[f"{dist_info}/WHEEL"] = _WHEEL_METADATA.encode()
    files[f"{dist_info}/entry_points.txt"] = f"[console_scripts]\n{scripts}".encode()
    record = "".join(_format_record_line(name, content) for name, content in files.items())
    files[f"{dist_info}/RECORD"] = f"{record}{dist_info}/RECORD,,\n".encode()

    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.create_system = 3  # Unix, also when this runs on Windows.
            entry.external_attr = 0o100644 << 16  # The high 16 bits are the mode: a regular file, rw-r--r--.
            archive.writestr(entry, content)
    return buffer.getvalue()


def _format_metadata(version: str, project_table: dict[str, Any]) -> str:
    lines = [
        "Metadata-Version: 2.1",
        "Name: pixelproof",
        f"Version: {version}",
        f"Summary: {project_table['description']}",
        f"Requires-Python: {project_table['requires-python']}",
        *(f"Requires-Dist: {specifier}" for specifier in project_table["dependencies"]),
    ]
    for extra, specifiers in project_table["optional-dependencies"].items():
        lines.append(f"Provides-Extra: {extra}")
        for requirement in map(Requirement, specifiers):
            condition = f"({requirement.marker}) and " if requirement.marker else ""
            requirement.marker = Marker(f"{condition}extra == '{extra}'")
            lines.append(f"Requires-Dist: {requirement}")
    return "\n".join(lines) + "\n"


def _format_record_line(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"
