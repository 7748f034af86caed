"""A playback as a web page with Brax's viewer: one file, which asks for nothing else."""

import base64
import contextlib
import html
import io
import json
import re
import zipfile
import zlib
from importlib import resources
from pathlib import Path
from string import Template
from typing import Any

import mujoco
import numpy as np

from jaxrl_loco.errors import import_extra, printable
from jaxrl_loco.paths import PathLike, writable
from jaxrl_loco.viewing.meshes import mesh_of
from jaxrl_loco.viewing.stage import viewing_distance

_GEOM = mujoco.mjtGeom
# By the names that Brax's scripts import them by. Each needs only those before it.
_LIBRARIES = {
    "three": "three.module.js",
    "three/addons/controls/OrbitControls.js": "OrbitControls.js",
    "lilgui": "lil-gui.esm.min.js",
}
_OF_BRAX = ("animator.js", "selector.js", "system.js", "viewer.js")


def page_path(path: PathLike) -> Path:
    """Where a page will go, once it is known that one can."""
    _brax_scripts()
    return writable(path, (".html", ".htm"))


def render(title: str, model: mujoco.MjModel, qpos: np.ndarray, dt: float) -> str:
    data = mujoco.MjData(model)
    poses = []
    for pose in qpos:
        data.qpos = pose
        mujoco.mj_kinematics(model, data)
        poses.append(
            {"pos": data.xpos[1:].round(4).tolist(), "rot": data.xquat[1:].round(4).tolist()}
        )

    geoms: dict[str, list[dict[str, Any]]] = {}
    for index in np.argsort(model.geom_bodyid == 0, stable=True):  # The camera follows the first.
        body = model.body(model.geom_bodyid[index])
        # The viewer writes names into HTML, and parses them as paths.
        name = re.sub(r"[^A-Za-z0-9]", "_", f"{body.id} {body.name}") if body.id else "world"
        geoms.setdefault(name, []).append(_describe(model, index) | {"link_idx": body.id - 1})

    own = resources.files(__package__)
    with (own / "page_libraries.zip").open("rb") as file, zipfile.ZipFile(file) as archive:
        texts = {name: archive.read(name).decode() for name in archive.namelist()}
    sources = {name: texts.pop(file) for name, file in _LIBRARIES.items()} | _brax_scripts()
    distance = 1.9 * viewing_distance(model)
    return Template((own / "page.html").read_text(encoding="utf-8")).substitute(
        title=html.escape(printable(title)),
        system=_packed({"opt": {"timestep": dt}, "geoms": geoms, "states": {"x": poses}}),
        sources=_packed(list(sources.items())),
        eye=(qpos[0, :3] + distance * np.array([0.55, -0.78, 0.3])).astype(float).round(2).tolist(),
        distance=f"{distance:.2f}",
        licences="\n".join(texts.values()),
    )


def _packed(value: object) -> str:
    return base64.b64encode(zlib.compress(json.dumps(value).encode())).decode()


def _describe(model: mujoco.MjModel, index: int) -> dict[str, Any]:
    geom = model.geom(index)
    kind = _GEOM(geom.type[0]).name.removeprefix("mjGEOM_").title()
    fields = {"pos": geom.pos, "rot": geom.quat, "rgba": geom.rgba, "size": geom.size}
    if kind == "Ellipsoid":  # The viewer has none.
        kind = "Sphere"
        fields["size"] = geom.size.mean(keepdims=True)
    if kind in ("Mesh", "Hfield"):
        kind = "Mesh"
        fields["vert"], fields["face"] = mesh_of(model, index)
    return {"name": kind} | {key: value.tolist() for key, value in fields.items()}


def _brax_scripts() -> dict[str, str]:
    with contextlib.redirect_stdout(io.StringIO()):  # Brax imports MJX, which prints notices.
        folder = resources.files(import_extra("brax", "view")) / "visualizer" / "js"
    return {f"./{name}": (folder / name).read_text(encoding="utf-8") for name in _OF_BRAX}
