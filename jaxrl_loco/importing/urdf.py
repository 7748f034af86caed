"""A URDF as a MuJoCo spec, mended where MuJoCo departs from the format."""

import xml.etree.ElementTree as ET

import mujoco

from jaxrl_loco.errors import InputError
from jaxrl_loco.robots.visuals import HIDDEN

_SIZES = {"mesh": (), "box": ("size",), "sphere": ("radius",), "cylinder": ("radius", "length")}


def read_urdf(root: ET.Element, repairs: list[str]) -> tuple[mujoco.MjSpec, dict[str, str]]:
    """Also gives each mesh's file as it was written, since MuJoCo would mangle the names."""
    compiler = root.find("mujoco/compiler")
    _settle_visuals(root, repairs)
    for extension in root.findall("mujoco") + root.findall("material"):
        root.remove(extension)
    _fix_floating_root(root)
    for joint in root.findall("joint[limit]"):
        _settle_limit(joint, joint.findall("limit")[0], repairs)
    files = {}
    for index, mesh in enumerate(root.iter("mesh")):
        files[f"mesh{index}"] = mesh.get("filename", "")
        mesh.set("filename", f"mesh{index}.stl")

    # In a URDF, a link with no <inertial> has no mass.
    has_masses = root.find("link/inertial") is not None
    if not has_masses:
        repairs.append("No link has a mass, so each has that of its shapes in water.")
    settings = {"fusestatic": "false", "discardvisual": "false"}
    settings["inertiafromgeom"] = "false" if has_masses else "true"
    ET.SubElement(ET.SubElement(root, "mujoco"), "compiler", settings)
    spec = mujoco.MjSpec.from_string(ET.tostring(root, encoding="unicode"))
    for geom in spec.geoms:
        geom.group = HIDDEN if geom.contype else 0
    spec.meshdir = "" if compiler is None else compiler.get("meshdir", "")
    return spec, files


def speed_limits(root: ET.Element) -> dict[str, float]:
    """Of the joints that have one. Exporters write 0 for none."""
    speeds = {
        joint.get("name", ""): abs(float(limit.get("velocity") or 0))
        for joint in root.findall("joint")
        for limit in joint.findall("limit")
    }
    return {name: speed for name, speed in speeds.items() if 0 < speed < 1000}


def _fix_floating_root(root: ET.Element) -> None:
    """The base is set free later, and MuJoCo allows a free joint only on the world."""
    massless = {link.get("name") for link in root.findall("link") if link.find("inertial") is None}
    children = {child.get("link") for child in root.findall("joint/child")}
    for joint in root.findall("joint[@type='floating']"):
        parents = {parent.get("link") for parent in joint.findall("parent")}
        if parents <= massless or not parents & children:
            joint.set("type", "fixed")


def _settle_limit(joint: ET.Element, limit: ET.Element, repairs: list[str]) -> None:
    """A missing bound is 0, and a continuous joint has none."""
    name = joint.get("name")
    if joint.get("type") in ("revolute", "prismatic"):
        lower = float(limit.attrib.setdefault("lower", "0"))
        upper = float(limit.attrib.setdefault("upper", "0"))
        if lower > upper:
            raise InputError(f"The lower limit of {name!r} is above its upper one. Swap them.")
        if lower == upper and joint.get("type") == "revolute":
            repairs.append(f"Took {name} to turn freely, since its two limits are equal.")
            joint.set("type", "continuous")
    if joint.get("type") == "continuous":
        limit.attrib = {key: x for key, x in limit.items() if key in ("effort", "velocity")}


def _settle_visuals(root: ET.Element, repairs: list[str]) -> None:
    """Each is kept with its own copy of its colour."""
    has_collisions = root.find("link/collision") is not None
    colours = {x.get("name"): x.findall("color") for x in root.findall("material")}
    visuals = [(link, visual) for link in root.findall("link") for visual in link.findall("visual")]
    for index, (link, visual) in enumerate(visuals):
        link.remove(visual)
        shape = visual.findall("origin") + visual.findall("geometry")
        if not has_collisions and visual.find("geometry") is not None:
            link.append(ET.fromstring(ET.tostring(_element("collision", shape))))
        if any(map(_is_drawn, visual.findall("geometry/*"))):
            named = [
                x for paint in visual.iter("material") for x in colours.get(paint.get("name"), [])
            ]
            colour = (visual.findall("material/color[@rgba]") + named)[:1]
            paint = [_element("material", colour, name=f"colour{index}")] if colour else []
            link.append(_element("visual", shape + paint))
    if visuals and not has_collisions:
        repairs.append("The file has no collision shapes, so its visual ones collide.")


def _is_drawn(shape: ET.Element) -> bool:
    """MuJoCo refuses a shape of no size, which makers use to mark a frame."""
    if shape.tag not in _SIZES:
        return False
    sizes = " ".join(shape.get(name, "0") for name in _SIZES[shape.tag]).split()
    return all(float(size) > 0 for size in sizes)


def _element(tag: str, children: list[ET.Element], **attributes: str) -> ET.Element:
    element = ET.Element(tag, attributes)
    element.extend(children)
    return element
