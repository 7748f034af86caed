"""A maker's XML as one tree of bounded size, and the files that it names."""

import re
import xml.etree.ElementTree as ET
from pathlib import Path
from urllib.parse import unquote

from jaxrl_loco.errors import InputError
from jaxrl_loco.importing.macros import expand_xacro

_LARGEST_TEXT = 20_000_000  # bytes, with all that it includes
_MOST_FILES = 200
_MOST_ELEMENTS = 200_000
_DEEPEST = 200


def read_tree(path: Path, packages: list[Path]) -> ET.Element:
    """With any includes in place, so that they are read as forgivingly as the main file.

    `packages` are more folders for xacro to find ROS packages in.
    """
    sizes: list[int] = []

    def parse(file: Path) -> ET.Element:
        try:
            sizes.append(file.stat().st_size)
            if sum(sizes) > _LARGEST_TEXT:
                raise InputError(f"{path} is over 20 MB. Give the robot's URDF or MJCF file.")
            if len(sizes) > _MOST_FILES:
                raise InputError(f"{path} includes itself, or over {_MOST_FILES} files. Fix that.")
            return _parse(file, packages)
        except OSError as error:
            raise InputError(f"Cannot read {file} ({error.strerror}). Check the path.") from None

    def inline(element: ET.Element, file: Path, depth: int) -> ET.Element:
        if depth > _DEEPEST:
            raise InputError(f"{file} is nested too deeply, or includes itself. Fix it there.")
        children: list[ET.Element] = []
        for child in element:
            if child.tag != "include" or root.tag == "robot":
                children.append(inline(child, file, depth + 1))
            elif included := find_file(child.get("file", ""), [path.parent, file.parent]):
                children += inline(parse(included), included, depth + 1)
            else:
                raise InputError(
                    f"{file} includes {child.get('file')!r}, which is not there. Put it beside "
                    "the file."
                )
        element[:] = children
        return element

    root = parse(path)
    if not _count(inline(root, path, 0)) <= _MOST_ELEMENTS:
        raise InputError(f"{path} has over {_MOST_ELEMENTS:,} elements. Give the robot's alone.")
    return root


def find_file(written: str, folders: list[Path]) -> Path | None:
    """A file as a ROS package, Windows or another machine named it, in any letter case."""
    parts = re.split(r"[/\\]+", re.sub(r"^\w+://|^\$\(find [^)]*\)", "", unquote(written.strip())))
    if (whole := Path("/".join(parts))).is_absolute() and whole.is_file():
        return whole
    # A package's root is a few folders above its robot's file.
    roots = [*folders, *(above for folder in folders for above in folder.resolve().parents[:3])]
    for start in range(len(parts)):
        for root in roots if start < max(1, len(parts) - 1) else folders:
            found = root
            for part in parts[start:]:
                if not (found / part).exists() and found.is_dir():
                    alike = (p.name for p in found.glob("*") if p.name.lower() == part.lower())
                    part = next(alike, part)
                found = found / part
            if found.is_file():
                return found
    return None


def _parse(path: Path, packages: list[Path]) -> ET.Element:
    content = path.read_bytes().lstrip()
    if b"\0" not in content[:4]:  # Unless it is UTF-16, a NUL is where a C program ended it.
        content = content.rstrip(b"\0 \t\r\n")
    plain = re.sub(rb"(?s)<!--.*?(?:-->|\Z)|xmlns:xacro", b"", content)
    if b"xacro:" in plain or path.suffix.lower() == ".xacro":
        content = expand_xacro(path, packages)
    # Gazebo's blocks are of no use here, and often have prefixes that were never declared.
    gazebo = rb"(?s)<gazebo\b[^<>]*(?<!/)>.*?(?:</gazebo>|\Z)"
    try:
        root = ET.fromstring(re.sub(gazebo, lambda block: b"\n" * block[0].count(b"\n"), content))
    except (ET.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{path} is not well-formed XML ({error}). Fix it there.") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    if root.tag not in ("robot", "mujoco", "mujocoinclude"):
        raise InputError(
            f"{path} begins with <{root.tag}>. Give a URDF (<robot>) or MJCF (<mujoco>)."
        )
    return root


def _count(element: ET.Element) -> float:
    """Of the elements that MuJoCo would make of it."""
    copies = re.search(r"\d+", element.get("count", "")) if element.tag == "replicate" else None
    return 1 + (float(copies[0]) if copies else 1) * sum(map(_count, element))
