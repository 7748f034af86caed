"""Expanding xacro, with no ROS installed."""

from pathlib import Path

from jaxrl_loco.errors import import_extra, users_code


def expand_xacro(path: Path, folders: list[Path]) -> bytes:
    """A package is a folder of its name, in or above the file's own or these, or beside those."""
    packages = import_extra("xacrodoc", "ros").packages
    xacro = import_extra("xacro", "ros")
    roots = [*folders, *path.resolve().parents[:4]]
    near = [folder for root in roots for folder in (root, *root.glob("*/"))]
    fix = "Fix it there, or give the folder of a missing package with --mesh_dir."
    with users_code(f"xacro cannot expand {path}", fix):
        packages.reset()
        packages.walk_up_from(path)
        packages.update_package_cache({folder.name: folder for folder in reversed(near)})
        return xacro.process_file(str(path.absolute())).toxml().encode()
