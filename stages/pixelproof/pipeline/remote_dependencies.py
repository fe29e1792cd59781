"""Check that the `remote://NAME` dependencies of a stage are available before it runs."""

from pixelproof.errors import InputError
from pixelproof.pipeline.graph import Node
from pixelproof.pipeline.internals import Project


def check_remote_dependencies(project: Project, node: Node) -> None:
    """Raise InputError if `node` runs a command and depends on an undefined remote or on a missing path in a remote.

    DVC would delete the stage's outputs first, and then fail with a message that does not name the remote.
    """
    if node.is_source:
        return
    for dependency in node.deps:
        name = dependency.remote_name
        if name is None:
            continue
        if not project.is_remote_defined(name):
            raise InputError(
                f"{node.name} reads {dependency.path}, but the DVC remote {name} is not defined on this machine. "
                f"Define it with `dvc remote add --local {name} DIRECTORY`."
            )
        if not project.has_entry(dependency.path):
            raise InputError(
                f"{node.name} reads {dependency.path}, but {dependency.remote_target or 'that path'} does not exist. "
                f"Restore it, or set another directory with `dvc remote modify --local {name} url DIRECTORY`."
            )
