"""A maker's file as a compiled model, whatever has become of its meshes."""

import dataclasses
import re
import xml.etree.ElementTree as ET
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import mujoco
import numpy as np

from jaxrl_loco.errors import InputError

_LARGEST_FILE, _MOST_BODIES = 20_000_000, 500
_MOST_FACES = 200_000
_READABLE = (".stl", ".obj", ".msh")


@dataclasses.dataclass
class Source:
    model: mujoco.MjModel
    lost_meshes: dict[str, str]  # for each body, a collision mesh that could not be read


def read_source(path: Path, mesh_dir: Path | None, repairs: list[str]) -> Source:
    root = _parse(path)
    is_urdf = root.tag == "robot"
    try:
        compiler = root.find("mujoco/compiler")
        if is_urdf:
            spec, files = _read_urdf(root, repairs)
            spec.meshdir = "" if compiler is None else compiler.get("meshdir", "")
        else:
            spec = mujoco.MjSpec.from_string(ET.tostring(_inline(root, path), encoding="unicode"))
            files = {}
        if len(spec.bodies) > _MOST_BODIES:
            raise InputError(f"{path} has over {_MOST_BODIES} links. Fix the robot's file.")
        folders = [path.parent / spec.meshdir, path.parent, *([mesh_dir] if mesh_dir else [])]
        lost = _settle_meshes(spec, files, folders, repairs)
        for unused in (*spec.sensors, *spec.skins):
            spec.delete(unused)
        for texture in spec.textures:  # Only colours are kept, and a missing image is no matter.
            if texture.file or any(texture.cubefiles):
                texture.file, texture.cubefiles = "", [""] * 6
                texture.builtin, texture.width, texture.height = (
                    mujoco.mjtBuiltin.mjBUILTIN_FLAT,
                    1,
                    6,
                )
        # Let massless and impossible links compile. They are mended later, by name.
        spec.compiler.boundmass = spec.compiler.boundinertia = 1e-9
        spec.compiler.balanceinertia, spec.compiler.fusestatic = True, False
        return Source(spec.compile(), lost)
    except InputError:
        raise
    except ValueError as error:
        problem = " ".join(str(error).split())
        raise InputError(
            f"MuJoCo cannot read {path} ({problem}). Correct that in a copy."
        ) from None


def _parse(path: Path) -> ET.Element:
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise InputError(f"{path} is over 20 MB. Give the robot's URDF or MJCF file.")
        content = path.read_bytes().lstrip()
        if b"xacro:" in re.sub(rb"<!--.*?-->|xmlns:xacro", b"", content, flags=re.DOTALL):
            raise InputError(f"{path} uses xacro. Expand it first: xacro {path.name} > robot.urdf")
        # Gazebo's blocks are of no use here, and often have prefixes that were never declared.
        blank = re.sub(
            rb"(?s)<gazebo\b[^>]*(?<!/)>.*?</gazebo>", lambda m: b"\n" * m[0].count(b"\n"), content
        )
        root = ET.fromstring(blank)
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}). Check the path.") from None
    except (ET.ParseError, LookupError) as error:
        raise InputError(f"{path} is not well-formed XML ({error}). Mend it there.") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    if root.tag not in ("robot", "mujoco", "mujocoinclude"):
        raise InputError(
            f"{path} begins with <{root.tag}>. Give a URDF (<robot>) or MJCF (<mujoco>)."
        )
    return root


def _inline(
    element: ET.Element, path: Path, main: Path | None = None, depth: int = 0
) -> ET.Element:
    """MJCF with its includes in place, so that they are read as forgivingly as the main file."""
    if depth > 200:
        raise InputError(f"{path} is nested too deeply, or includes itself. Mend it there.")
    main, children = main or path, []
    for child in element:
        if child.tag != "include":
            children.append(_inline(child, path, main, depth + 1))
            continue
        name = child.get("file", "")
        included = _find(name, [main.parent, path.parent])
        if included is None:
            raise InputError(
                f"{path} includes {name!r}, which is not there. Put it beside the file."
            )
        children += _inline(_parse(included), included, main, depth + 20)
    element[:] = children
    return element


def _read_urdf(root: ET.Element, repairs: list[str]) -> tuple[mujoco.MjSpec, dict[str, str]]:
    """Also gives each mesh's file as it was written, since MuJoCo would mangle the names."""
    for extension in root.findall("mujoco") + root.findall("material"):
        root.remove(extension)
    visuals = [(link, visual) for link in root.findall("link") for visual in link.findall("visual")]
    for link, visual in visuals:
        link.remove(visual)
    if visuals:
        repairs.append(f"Left out {len(visuals)} visual shapes. The collision shapes are shown.")
    if mimics := [j.get("name") for j in root.findall("joint") if j.find("mimic") is not None]:
        repairs.append(f"Gave mimic joints motors of their own: {', '.join(map(str, mimics))}.")
    for joint in root.findall("joint[@type='revolute']"):
        limit = joint.find("limit")
        if limit is not None and float(limit.get("lower", 0)) == float(limit.get("upper", 0)):
            repairs.append(
                f"Took {joint.get('name')} to turn freely, since its two limits are equal."
            )
            joint.set("type", "continuous")
            limit.attrib = {"effort": limit.get("effort", "0")}
    files = {}
    for index, mesh in enumerate(root.iter("mesh")):
        files[f"mesh{index}"] = mesh.get("filename", "")
        mesh.set("filename", f"mesh{index}.stl")
    # In a URDF, a link with no <inertial> has no mass.
    has_masses = root.find("link/inertial") is not None
    settings = {"fusestatic": "false", "inertiafromgeom": "false" if has_masses else "true"}
    if not has_masses:
        repairs.append("No link has a mass, so each has that of its shapes in water.")
    ET.SubElement(ET.SubElement(root, "mujoco"), "compiler", settings)
    return mujoco.MjSpec.from_string(ET.tostring(root, encoding="unicode")), files


def _settle_meshes(
    spec: mujoco.MjSpec, files: dict[str, str], folders: list[Path], repairs: list[str]
) -> dict[str, str]:
    """Point each mesh at its file, or remove it with the geoms that use it."""
    lost, visuals = {}, 0
    paired = {name for pair in spec.pairs for name in (pair.geomname1, pair.geomname2)}
    spec.meshdir, spec.strippath = "", False
    for mesh in [mesh for mesh in spec.meshes if mesh.file]:
        name = mesh.name = mesh.name or Path(mesh.file.replace("\\", "/")).stem
        written = files.get(name, mesh.file)
        if _attach(mesh, _find(written, folders)):
            continue
        for geom in [geom for geom in spec.geoms if geom.meshname == name]:
            body = geom.parent
            has_inertial = body.explicitinertial or spec.compiler.inertiafromgeom == 0
            if not has_inertial and geom.mass != 0 and geom.density > 0 and body.parent:
                raise InputError(
                    f"The mesh {written!r} is missing, or is not STL or OBJ, and the mass of "
                    f"{body.name!r} comes from it. Give its folder with --mesh_dir, or convert it."
                )
            if geom.contype or geom.conaffinity or geom.name in paired:
                lost[body.name] = written
            else:
                visuals += 1
            for pair in [p for p in spec.pairs if geom.name in (p.geomname1, p.geomname2)]:
                spec.delete(pair)
            spec.delete(geom)
        spec.delete(mesh)
    if visuals:
        repairs.append(f"Left out {visuals} visual meshes that are missing, or not STL or OBJ.")
    return lost


def _attach(mesh: mujoco.MjsMesh, path: Path | None) -> bool:
    if path is None or path.suffix.lower() not in _READABLE:
        return False
    mesh.file = str(path.absolute())
    if path.suffix.lower() == ".stl":  # MuJoCo reads neither a text one nor a large one.
        content = path.read_bytes()
        corners: Any = re.findall(rb"vertex\s+(\S+)\s+(\S+)\s+(\S+)", content)
        if not corners and (faces := (len(content) - 84) // 50) > _MOST_FACES:
            corners = np.ndarray((faces, 3), "<f4", content, offset=96, strides=(50, 4))
        if len(corners) >= 12:
            mesh.file, mesh.uservert = "", np.array(corners, float).ravel()
    return True


def _find(written: str, folders: list[Path]) -> Path | None:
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
