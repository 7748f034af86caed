"""What a robot senses of the ground: where its rays end, and the picture that its policy gets."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from jaxrl_loco.mdp.views import Situation
from jaxrl_loco.physics.range_sensors import DepthCamera, RangeSensor
from jaxrl_loco.tasks.joystick.task import Joystick
from jaxrl_loco.tasks.observations import height_scan
from jaxrl_loco.tasks.robot_task import RobotTask

_PICTURE_ROWS = 192
_NO_READING = (200, 40, 40)


class Sight:
    def __init__(self, gui: Any, task: RobotTask) -> None:
        self._task = task
        sensors: dict[str, RangeSensor | None] = {"depth": task.camera, "lidar": task.lidar}
        self._sensors = {name: x for name, x in sensors.items() if x}
        self._readings = {name: np.zeros(0) for name in self._sensors}
        self._rays = {name: np.zeros((0, 2, 3)) for name in self._sensors}
        if task.camera:
            blank = depth_picture(task.camera, np.zeros(task.camera.shape))
            with gui.add_folder("Camera"):
                label = "Near is bright, and red has no reading."
                self._picture = gui.add_image(blank, label=label)

    def follow(self, s: Situation) -> None:
        """Call it on each step, since a frame's rays are placed from where it was taken."""
        for name, sensor in self._sensors.items():
            readings = np.asarray(s.sensor(name))
            if np.array_equal(readings, self._readings[name]) or not np.isfinite(s.base_quat).all():
                continue
            ends = np.asarray(sensor.points(readings))[readings > 0]
            in_base = np.stack(np.broadcast_arrays(sensor.pos, ends), axis=1)
            turn = Rotation.from_quat(s.base_quat, scalar_first=True).as_matrix()
            self._readings[name], self._rays[name] = readings, s.base_pos + in_base @ turn.T

    def show_picture(self, signals: Mapping[str, np.ndarray]) -> None:
        if self._task.camera:
            self._picture.image = depth_picture(self._task.camera, signals["depth"])

    def rays(self) -> np.ndarray:
        """[N, 2, 3]: each one's two ends, in the world."""
        return np.concatenate([np.zeros((0, 2, 3)), *self._rays.values()])

    def scan(self, s: Situation) -> np.ndarray:
        """[S, 3]: the height scan's points, if the actor or a blind robot's critic reads them."""
        task = self._task
        functions = [term.function for _, _, term in task.observation_terms()]
        if not isinstance(task, Joystick) or height_scan not in functions or self._sensors:
            return np.zeros((0, 3))
        turn = np.exp(1j * s.heading)
        grid = turn * np.add.outer(task.height_scan.ahead, 1j * np.array(task.height_scan.left))
        offsets = np.column_stack([grid.real.ravel(), grid.imag.ravel(), -s.height_scan])
        return np.add(s.base_pos, offsets)


def depth_picture(camera: DepthCamera, depth: np.ndarray) -> np.ndarray:
    """Return [H, W, 3] bytes, enlarged to the shape of the camera's view."""
    grey = 255 * (1 - np.sqrt(np.clip(np.nan_to_num(depth) / camera.far, 0, 1)))
    picture = np.where(depth[..., None] > 0, grey[..., None], _NO_READING).astype(np.uint8)
    width = round(_PICTURE_ROWS * np.divide(*np.tan(np.divide(camera.fov, 2))))
    sizes = zip(depth.shape, (_PICTURE_ROWS, min(max(width, 1), 4 * _PICTURE_ROWS)), strict=True)
    return picture[np.ix_(*(np.arange(shown) * count // shown for count, shown in sizes))]
