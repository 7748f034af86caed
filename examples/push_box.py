"""A task with an object: the Go1 finds a box, and pushes it along. Copy this file anywhere.

python -m jaxrl_loco.train --config=push_box.py
python -m jaxrl_loco.evaluate --run=latest --config=push_box.py

The vector engine simulates one free body, so this trains on MuJoCo.
"""

import jax
import jax.numpy as jnp

from jaxrl_loco import (
    APPO,
    Clock,
    Config,
    FreeBody,
    Intervention,
    Joystick,
    Metric,
    Object,
    ObservationGroup,
    ObservationTerm,
    Reset,
    Reward,
    RobotTask,
    Sensor,
    Situation,
    go1,
)
from jaxrl_loco.tasks import clocks, objects, observations, sensors

SPEED = 0.5  # m/s


def place_box(s: Situation, key: jax.Array) -> Intervention:
    offset = jax.random.uniform(key, (3,), minval=-1) * jnp.array([0.2, 0.4, 0])
    return Intervention(objects={"box": FreeBody(pos=s.objects["box"].pos + offset)})


def approach(s: Situation) -> jax.Array:
    """Walk forwards, and turn to face the box."""
    ahead, left, _ = s.sensor("box")
    miss = jnp.array([s.base_vel[0] - SPEED, s.base_vel[1], s.gyro[2] - jnp.arctan2(left, ahead)])
    return jnp.exp(-jnp.square(miss / 0.5).sum())


def box_speed(s: Situation) -> jax.Array:
    return jnp.minimum(jnp.linalg.norm(s.body_poses("box").vel[0, :2]), SPEED)


def get_config() -> Config:
    walker = Joystick()
    terms = {k: x for k, x in walker.observations["sensors"].terms.items() if k != "command"}
    terms["box"] = ObservationTerm(observations.sensor, "vector", {"name": "box"})
    style = {k: x for k, x in walker.rewards.items() if not k.startswith("track")}
    task = RobotTask(
        objects={
            "box": Object(objects.box, (0.9, 0, 0.2), {"size": (0.4, 0.6, 0.4), "friction": 0.3})
        },
        sensors={"box": Sensor(sensors.object_pos, (3,), {"name": "box"}, hz=10.0, noise=0.02)},
        clock=Clock(clocks.gait),
        observations=walker.observations | {"sensors": ObservationGroup(terms)},
        rewards=style | {"approach": Reward(approach, 4.0), "push": Reward(box_speed, 4.0)},
        terminations=walker.terminations,
        resets={"box": Reset(place_box)},
        metrics={"box_speed": Metric(box_speed)},
    )
    return Config(robot=go1(), task=task, algorithm=APPO(soap=True, epochs=2))
