"""Streaming a library's clips as the signal `reference`, so that the controller holds none."""

import functools
import zlib

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxrl_loco.errors import InputError
from jaxrl_loco.mdp.terms import Intervention
from jaxrl_loco.mdp.views import Senses, Situation, Tick
from jaxrl_loco.motion.clip import Clip
from jaxrl_loco.motion.folders import Take, read_folder
from jaxrl_loco.motion.library import MotionLibrary, Reference, standing_row
from jaxrl_loco.physics.rotations import inverse, multiply, rotate
from jaxrl_loco.physics.state import Bodies
from jaxrl_loco.robots.robot import Robot
from jaxrl_loco.tasks.resets import on_clip
from jaxrl_loco.tasks.tracking.playing import RUN_UP_SECONDS
from jaxrl_loco.tasks.tracking.settings import Split, TrackingSettings

_STANDING_SHARE = 0.04  # of the frames: a robot stands until its stream starts, and after it stops
_LEAST_SECONDS = 1.0  # from a drawn start to its clip's end
_DOWN = np.array([0, 0, -1], np.float32)


class Place(struct.PyTreeNode):
    """Where in the library one robot is, in rows. It is `task_state["place"]`."""

    start: jax.Array
    first: jax.Array  # of its clip
    last: jax.Array
    is_chosen: jax.Array  # its next episode keeps this start
    failed_at: jax.Array  # or -1


class Streamer:
    """The library is read only if an episode asks for it. A controller alone never does."""

    def __init__(self, task: TrackingSettings, robot: Robot) -> None:
        self._task = task
        self._robot = robot
        self._lead = robot.per_joint(robot.kd) / robot.per_joint(robot.kp)

    @property
    def library(self) -> MotionLibrary:
        task = self._task
        return _library_of(
            task.clip, task.split, task.held_out_share, self._robot, task.control_dt, task.bodies,
            task.hold_seconds,
        )  # fmt: skip

    def clock(self, s: Senses, state: jax.Array) -> tuple[Tick, jax.Array]:
        """Compute speeds from the signal's frames. Rewards have the library's own, with bodies."""
        times = np.array(self._task.reference_times)
        now = self._task.reference_times.index(0)
        ahead = np.arange(now + 1, len(times))
        frames = s.sensor("reference")
        reference = _between(frames, times, max(now - 1, 0), now, now + 1)
        tick = Tick(
            neutral=reference.joint_pos + self._lead * reference.joint_vel,
            reference=s.sensor("clip") if isinstance(s, Situation) else reference,
            upcoming=_between(frames, times, ahead - 1, ahead, ahead),
        )
        return tick, state

    def first_places(self, count: int) -> Place:
        """Robots take the files in turn, and start evenly along each."""
        library = self.library
        ends = library.first_rows + library.lengths
        names = list(dict.fromkeys(library.names))
        spans = np.array([np.flatnonzero(np.equal(library.names, x))[[0, -1]] for x in names])
        turn, file = np.divmod(np.arange(count), len(names))
        first, end = library.first_rows[spans[file, 0]], ends[spans[file, 1]]
        start = first + (end - first) * turn / -(-count // len(names))
        return self._place(jnp.asarray(start), self._task.episode_seconds, jnp.ones(count, bool))

    def start(self, s: Situation, key: jax.Array) -> Intervention:
        """Start anywhere, or shortly before the last failure, so that hard stretches come often."""
        last = _place_of(s)
        chance, anywhere, run_up = jax.random.uniform(key, (3,))
        earlier = (RUN_UP_SECONDS[0] + run_up * np.ptp(RUN_UP_SECONDS)) / s.control_dt
        retries = (last.failed_at >= 0) & (chance < self._task.retry_share)
        row = jnp.where(
            retries,
            jnp.maximum(last.failed_at - earlier, last.first),
            anywhere * len(self.library.qpos),
        )
        row = jnp.where(last.is_chosen, last.start, row)
        place = self._place(row, _LEAST_SECONDS, jnp.array(False))
        return on_clip(self.library, place.start).replace(task_state={"place": place})

    def row(self, s: Situation, state: jax.Array) -> tuple[jax.Array, jax.Array]:
        return jnp.minimum(_place_of(s).start + state, _place_of(s).last), state + 1

    def clip(self, s: Situation) -> Reference:
        return self.library.at(s.sensor("row"))

    def frames(self, s: Situation) -> jax.Array:
        """[K, 7 + J]. Past a clip's ends, its end frames are held."""
        place = _place_of(s)
        steps = np.round(np.array(self._task.reference_times) / s.control_dt)
        qpos = self.library.pose_at(jnp.clip(s.sensor("row") + steps, place.first, place.last))
        return qpos[:, self.library.columns]

    def record_ending(self, s: Situation) -> Intervention:
        failed_at = jnp.where(s.fallen, s.sensor("row"), -1)
        return Intervention(task_state={"place": _place_of(s).replace(failed_at=failed_at)})

    def has_ended(self, s: Situation) -> jax.Array:
        return s.sensor("row") >= _place_of(s).last

    def bodies(self, s: Situation) -> Bodies:
        return s.body_poses(self.library.bodies)

    def pose(self, s: Situation) -> jax.Array:
        """Return the reference's qpos."""
        return self.library.pose_at(s.sensor("row"))

    def _place(self, row: jax.Array, seconds: float, is_chosen: jax.Array) -> Place:
        """Start at this row, or earlier if its clip has less than so long to go."""
        library = self.library
        firsts = jnp.asarray(library.first_rows, float)
        clip = jnp.searchsorted(firsts, row, side="right") - 1
        first, last = firsts[clip], firsts[clip] + jnp.asarray(library.lengths)[clip] - 1
        start = jnp.maximum(jnp.minimum(row, last - seconds / self._task.control_dt), first)
        return Place(jnp.floor(start), first, last, is_chosen, -jnp.ones_like(first))


def takes_of(clip: Clip, robot: Robot, dt: float) -> list[Take]:
    if clip.is_folder:
        return read_folder(clip, robot, dt)
    return [Take(clip.file or "the built-in clip", [clip.rows(robot)])]


def held_out(takes: list[Take], share: float) -> list[str]:
    """Choose files by their names alone, so that the same are held out on any machine."""
    names = sorted((take.name for take in takes), key=lambda x: zlib.crc32(ascii(x).encode()))
    return names[: min(round(share * len(names)), len(names) - 1)]


@functools.lru_cache(maxsize=2)
def _library_of(
    clip: Clip,
    split: Split,
    held_out_share: float,
    robot: Robot,
    dt: float,
    bodies: tuple[str, ...],
    hold_seconds: float,
) -> MotionLibrary:
    takes = takes_of(clip, robot, dt)
    unseen = held_out(takes, held_out_share)
    takes = [take for take in takes if (take.name in unseen) == (split == "held_out")]
    if not takes:
        raise InputError("No clip was held out. Give a folder, and a task.held_out_share above 0.")
    if split == "augmented":
        frames = sum(len(x) for take in takes for x in take.stretches)
        standing = np.tile(standing_row(robot), (max(round(_STANDING_SHARE * frames), 2), 1))
        twins = [_mirrored(take, robot) for take in takes if robot.mirror_joints and clip.is_folder]
        takes = [*takes, *twins, Take("standing", [standing])]
    names, clips = zip(*((take.name, x) for take in takes for x in take.stretches), strict=True)
    return MotionLibrary(list(clips), robot, dt, bodies, hold_seconds, names, on_host=True)


def _mirrored(take: Take, robot: Robot) -> Take:
    home = np.array(robot.home)
    stretches = []
    for rows in take.stretches:
        angles = home + (rows[:, 7:] - home)[:, robot.mirror_joints] * robot.mirror_signs
        base = rows[:, :7] * (1, -1, 1, 1, -1, 1, -1)
        stretches.append(np.hstack([base, angles], dtype=np.float32))
    return Take(f"{take.name}, mirrored", stretches)


def _between(
    frames: jax.Array,
    times: np.ndarray,
    before: np.ndarray | int,
    at: np.ndarray | int,
    after: np.ndarray | int,
) -> Reference:
    """The reference `at` some frames, with the speeds from those `before` to those `after`."""
    seconds = np.asarray(times[after] - times[before], np.float32)[..., None]
    rates = (frames[after] - frames[before]) / seconds
    turn = multiply(inverse(frames[before, 3:7]), frames[after, 3:7])
    to_base = inverse(frames[at, 3:7])
    unknown: dict = {"foot_height": None, "bodies": None}
    return Reference(
        gyro=jnp.where(turn[..., :1] < 0, -2, 2) * turn[..., 1:] / seconds,
        gravity=rotate(to_base, jnp.broadcast_to(_DOWN, rates[..., :3].shape)),
        joint_pos=frames[at, 7:],
        joint_vel=rates[..., 7:],
        base_pos=frames[at, :3],
        base_vel=rotate(to_base, rates[..., :3]),
        **unknown,
    )


def _place_of(s: Situation) -> Place:
    place = s.task_state["place"]
    assert isinstance(place, Place)
    return place
