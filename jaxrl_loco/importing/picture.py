"""A picture of an imported robot at home, with its feet, axes and IMU. It needs no OpenGL."""

import io

import mujoco
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from jaxrl_loco.importing.importer import Imported
from jaxrl_loco.importing.shapes import surface
from jaxrl_loco.physics.legged import spheres_of
from jaxrl_loco.robots.linkages import Linkages
from jaxrl_loco.robots.robot import Robot
from jaxrl_loco.robots.visuals import HIDDEN

_PANEL = 520  # pixels
_FOOTER = 60
# The picture's right and up, in the world.
_VIEWS = {
    "from its right": ((1, 0, 0), (0, 0, 1)),
    "from the front": ((0, 1, 0), (0, 0, 1)),
    "from above": ((1, 0, 0), (0, 1, 0)),
}
_AXES = {"x": "#d62728", "y": "#2ca02c", "z": "#1f5fd6"}
_FEET = "#f07f00"
_JOINTS = "#a020c0"
_LEGEND = (
    "Orange: the feet's spheres, and the lines of lift.  Purple: the driven joints' axes.  "
    "Red, green, blue: x (forward), y (left), z (up) of the base, and of the IMU."
)


def draw_robot(imported: Imported) -> bytes:
    """As a PNG file."""
    model = mujoco.MjModel.from_xml_string(imported.robot.model)
    data = _posed(model, imported.robot, 0)
    triangles, colours = _surfaces(model, data)
    picture = Image.new("RGB", (len(_VIEWS) * _PANEL, _PANEL + _FOOTER), "white")
    for index, (title, (right, up)) in enumerate(_VIEWS.items()):
        panel = _Panel(np.array([right, up, np.cross(right, up)]), triangles.reshape(-1, 3))
        panel.fill(triangles, colours)
        _mark(panel, model, data, imported.robot)
        panel.pen.text((10, 6), title, "black", panel.font)
        picture.paste(panel.image, (index * _PANEL, 0))
    doubts = f"Doubtful: {' '.join(imported.doubts)}"[:200] if imported.doubts else ""
    ImageDraw.Draw(picture).text((10, _PANEL + 8), f"{_LEGEND}\n{doubts}", "black", panel.font)
    file = io.BytesIO()
    picture.save(file, "png")
    return file.getvalue()


class _Panel:
    """An orthographic view. The rows of `axes` point right, up and at the viewer."""

    def __init__(self, axes: np.ndarray, points: np.ndarray) -> None:
        self._axes = axes
        self.size = float(np.ptp(points, axis=0).max())
        self._centre = (points.min(axis=0) + points.max(axis=0)) / 2
        self._scale = 0.8 * _PANEL / self.size
        self.image = Image.new("RGB", (_PANEL, _PANEL), "white")
        self.pen = ImageDraw.Draw(self.image)
        self.font = ImageFont.load_default(14)

    def fill(self, triangles: np.ndarray, colours: np.ndarray) -> None:
        """Far to near, each shaded by how squarely it faces the viewer."""
        if self._axes[1, 2]:
            self.line(-9 * self._axes[0], 9 * self._axes[0], "grey")
        normals = np.cross(*(triangles[:, 1:] - triangles[:, :1]).swapaxes(0, 1))
        facing = np.abs(normals @ self._axes[2]) / (np.linalg.norm(normals, axis=1) + 1e-20)
        shades = (255 * (0.25 + 0.65 * colours) * (0.6 + 0.4 * facing[:, None])).astype(int)
        order = np.argsort(triangles.mean(axis=1) @ self._axes[2])
        corners = self._pixels(triangles[order]).reshape(-1, 6).tolist()
        for triangle, shade in zip(corners, shades[order].tolist(), strict=True):
            self.pen.polygon(triangle, tuple(shade))

    def line(self, start: np.ndarray, end: np.ndarray, colour: str, label: str = "") -> None:
        ends = self._pixels(np.array([start, end]))
        self.pen.line(ends.ravel().tolist(), colour, 2)
        if np.ptp(ends, axis=0).max() > 5:
            self.label(end, label, colour)

    def circle(self, centre: np.ndarray, radius: float, colour: str) -> None:
        pixels = max(2, self._scale * radius)
        box = self._pixels(centre) + np.array([[-pixels], [pixels]])
        self.pen.ellipse(box.ravel().tolist(), outline=colour, width=2)

    def label(self, place: np.ndarray, text: str, colour: str) -> None:
        x, y = self._pixels(place) + 3
        self.pen.text((x, y), text, colour, self.font, stroke_width=2, stroke_fill="white")

    def _pixels(self, points: np.ndarray) -> np.ndarray:
        return _PANEL / 2 + self._scale * (points - self._centre) @ self._axes[:2].T * (1, -1)


def _mark(panel: _Panel, model: mujoco.MjModel, data: mujoco.MjData, robot: Robot) -> None:
    for joint in map(data.joint, robot.only_driven().joint_names):
        half = 0.03 * panel.size * joint.xaxis
        panel.line(joint.xanchor - half, joint.xanchor + half, _JOINTS)
        panel.circle(joint.xanchor, 0, _JOINTS)

    lifted = _posed(model, robot, 1)
    for foot in robot.feet:
        spheres = spheres_of(model, foot)
        for sphere in spheres:
            panel.circle(data.geom_xpos[sphere], model.geom_size[sphere, 0], _FEET)
        middle = data.geom_xpos[spheres].mean(axis=0)
        panel.line(middle, lifted.geom_xpos[spheres].mean(axis=0), _FEET)
        below = 0.04 * panel.size * ("_R" in foot)  # From the side, it is in front of its twin.
        panel.label(middle * (1, 1, 0) - (0, 0, below), foot, _FEET)

    frames = [("", data.xpos[1], data.xmat[1], 0.22)]
    if mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_SITE, "imu") >= 0:
        frames.append(("IMU ", data.site("imu").xpos, data.site("imu").xmat, 0.1))
    for name, origin, axes, share in frames:
        panel.circle(origin, 0.008 * panel.size, "black")
        for axis, (letter, colour) in zip(axes.reshape(3, 3).T, _AXES.items(), strict=True):
            panel.line(origin, origin + share * panel.size * axis, colour, name + letter)


def _posed(model: mujoco.MjModel, robot: Robot, lift: float) -> mujoco.MjData:
    data = mujoco.MjData(model)
    places = np.array([model.joint(name).qposadr[0] for name in robot.joint_names])
    angles = robot.home + lift * np.array(robot.lift)
    data.qpos = Linkages(model, robot.joint_names).move(model.key_qpos[0], places, angles)
    mujoco.mj_kinematics(model, data)
    return data


def _surfaces(model: mujoco.MjModel, data: mujoco.MjData) -> tuple[np.ndarray, np.ndarray]:
    """The triangles of all that shows, [N, 3, 3], and their colours."""
    shows = (model.geom_bodyid > 0) & (model.geom_group < HIDDEN) & (model.geom_rgba[:, 3] > 0)
    triangles = []
    colours = []
    for geom in np.flatnonzero(shows).tolist():
        points, faces = surface(model, geom)
        axes = data.geom_xmat[geom].reshape(3, 3)
        triangles.append(data.geom_xpos[geom] + points[faces] @ axes.T)
        colours.append(np.tile(model.geom_rgba[geom, :3], (len(faces), 1)))
    return np.vstack(triangles), np.vstack(colours)
