"""The in-hand task: spin a ball about a commanded axis, by feel alone."""

import dataclasses
from collections.abc import Callable, Collection
from typing import Self

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from chex import ArrayTree

from jaxrl_loco.config.schema import settings
from jaxrl_loco.mdp.terms import Action, CommandPart, Intervention, Reset, Sensor
from jaxrl_loco.mdp.views import HeldBall, Situation
from jaxrl_loco.physics.rotations import as_vector, inverse, multiply
from jaxrl_loco.physics.scene import Scene
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.physics.state import FreeBody, Inertials
from jaxrl_loco.robots.catalogue import joint_limits
from jaxrl_loco.robots.robot import Robot
from jaxrl_loco.tasks import actions, commands
from jaxrl_loco.tasks.evaluation import Results, Scenario, StepRecord
from jaxrl_loco.tasks.in_hand.ball import BALL, PLACE
from jaxrl_loco.tasks.in_hand.grasps import GRASPS, find_grasps
from jaxrl_loco.tasks.in_hand.scene import HandScene
from jaxrl_loco.tasks.in_hand.settings import InHandSettings, check_axes
from jaxrl_loco.tasks.robot_evaluation import EFFORT_UNITS, peaks
from jaxrl_loco.tasks.robot_task import Traces, Velocity

_EVALUATION_SECONDS = 20.0


@settings
class InHand(InHandSettings):
    UNITS = {
        "drops": "",
        "spin": "rad/s",
        "least_spin": "rad/s",
        "stray_spin": "rad/s",
    } | EFFORT_UNITS

    def with_own_entries(self, robot: Robot) -> Self:
        axes = self.axes / np.linalg.norm(self.axes, axis=1, keepdims=True)
        rows: dict = {"rows": tuple(axes.ravel().tolist()), "size": 3}
        return self.with_entries(
            command_parts={
                "command": CommandPart(commands.one_of, 0, len(axes), params=rows, size=3)
            },
            actions={"hand/fingers": self._fingers(robot)},
            sensors={BALL: Sensor(_held_ball, privileged=True)},
            resets={"hand/grasp": Reset(_start_in_a_grasp)},
        )

    def make_scene(
        self,
        robot: Robot,
        physics: Physics,
        requests: Collection[str],
        add_objects: Callable[[mujoco.MjSpec], None],
    ) -> Scene:
        return HandScene(robot, physics, self.ball, requests, add_objects)

    def first_task_state(
        self, scene: Scene, inertials: Inertials, seed: int
    ) -> dict[str, ArrayTree]:
        qpos = find_grasps(scene, self.randomisation, inertials, seed)
        return {
            "grasps": np.concatenate([qpos[..., :7], qpos[..., scene.joint_qpos]], axis=-1),
            "radius": inertials["geom_size"][:, scene.model.geom(BALL).id, 0],
            "mass": inertials["body_mass"][:, scene.model.body(BALL).id],
        }

    def mirror_rules(self, robot: Robot) -> None:
        return None

    def for_evaluation(self, scenario: Scenario) -> Self:
        task = super().for_evaluation(dataclasses.replace(scenario, command=None))
        axes = self.axes if scenario.command is None else (scenario.command,)
        task = dataclasses.replace(task, axes=axes, episode_seconds=_EVALUATION_SECONDS)
        check_axes(axes)
        return task

    def showcase(self) -> Velocity:
        return self.axes[0]

    def instructions(self) -> str:
        return (
            "Start with the ball on the fingertips, in the home pose. The command is a unit axis,\n"
            f"with z up. It was trained on {self.axes}.\n{super().instructions()}"
        ).strip()

    def measure(self, records: StepRecord, scene: Scene) -> Results:
        """A dropped ball counts as still for the rest of its episode."""
        held = records.standing()
        spins, strays = (np.where(held, x, 0).mean(axis=0) for x in _spins(records.situation))
        _, axis = np.unique(records.situation.command[0], axis=0, return_inverse=True)
        results: Results = {
            "drops": int(records.falls().sum()),
            "spin": float(spins.mean()),
            "stray_spin": float(strays.mean()),
        }
        if axis.any():
            results["least_spin"] = float((np.bincount(axis, spins) / np.bincount(axis)).min())
        return results | peaks(records, held)

    def traces(self, situations: Situation) -> Traces:
        spin, stray = _spins(situations)
        offset = np.linalg.norm(situations.ball.offset, axis=-1)
        return {
            "spin, rad/s": (spin, None),
            "stray spin, rad/s": (stray, 0 * stray),
            "offset, m": (offset, 0 * offset),
        }

    def _fingers(self, robot: Robot) -> Action:
        """The action itself stays within the joints' limits, so that smoothing cannot wind up."""
        scale = self.action_scales(robot)[robot.driven_indices()]
        driven = robot.only_driven()
        reach = (joint_limits(robot.model, driven.joint_names).T - driven.home) / scale
        low, high = map(tuple, np.clip(reach, -self.action_limit, self.action_limit))
        return Action(actions.position, params={"scale": tuple(scale)}, low=low, high=high)


def _start_in_a_grasp(s: Situation, key: jax.Array) -> Intervention:
    grasp = jnp.asarray(s.task_state["grasps"])[jax.random.randint(key, (), 0, GRASPS)]
    return Intervention(joint_pos=grasp[7:], objects={BALL: FreeBody(grasp[:3], grasp[3:7])})


def _held_ball(s: Situation, state: jax.Array) -> tuple[HeldBall, jax.Array]:
    """Its state is the ball's last orientation, which is zeros at first."""
    ball = s.objects[BALL]
    spin = as_vector(multiply(ball.quat, inverse(jnp.broadcast_to(state, 4)))) / s.control_dt
    radius, mass = (jnp.asarray(s.task_state[name]) for name in ("radius", "mass"))
    return HeldBall(ball.pos - jnp.array(PLACE), ball.vel, spin, radius, mass), ball.quat


def _spins(s: Situation) -> tuple[np.ndarray, np.ndarray]:
    """Return the spin about the commanded axis, and across it."""
    across = np.linalg.norm(np.cross(s.ball.spin, s.command), axis=-1)
    return np.multiply(s.ball.spin, s.command).sum(axis=-1), across
