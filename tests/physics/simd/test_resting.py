"""On uneven ground the engine has its own points of contact. A solid must still come to rest where
geometry says."""

import jax
import mujoco
import numpy as np
import pytest

from jaxrl_loco.physics.engines.simd.engine import SimdEngine
from jaxrl_loco.physics.inertials import vary_inertials
from jaxrl_loco.physics.state import Hardware, PhysicsState

CAPSULE = 'type="capsule" size=".02" fromto="-.3 0 0 .3 0 0"'
PLATE = 'type="box" size=".3 .2 .02"'
BALL = 'type="sphere" size=".04"'
RAILS = "".join(f'<geom type="box" size=".02 1 .1" pos="{x} 0 0"/>' for x in (-0.15, 0.15))
POSTS = "".join(
    f'<geom type="box" size=".02 .02 .1" pos="{x} {y} 0"/>'
    for x, y in [(-0.15, -0.1), (-0.15, 0.1), (0.15, 0)]
)
FIELD = '<geom type="hfield" hfield="ground"/>'
RIDGES = np.isin(np.arange(21), (7, 13))  # 5 cm cells, so at x = -0.15 and 0.15
TROUGH = np.minimum(np.abs(np.arange(21) - 10) / 2, 1)  # with sides at 45 degrees


@pytest.mark.parametrize(
    ("solid", "ground", "profile", "height"),
    [
        (CAPSULE, RAILS, RIDGES, 0.12),
        (PLATE, RAILS, RIDGES, 0.12),
        (PLATE, POSTS, RIDGES, 0.12),
        (BALL, FIELD, TROUGH, 0.04 * np.sqrt(2)),
        (CAPSULE, FIELD, RIDGES, 0.12),
        (PLATE, FIELD, RIDGES, 0.12),
    ],
    ids=lambda x: x.split('"')[1] if isinstance(x, str) else "",
)
def test_a_dropped_solid_rests_on_what_is_under_its_middle(solid, ground, profile, height):
    elevation = " ".join(map(str, np.tile(np.float32(profile), 21)))
    model = mujoco.MjModel.from_xml_string(f"""
        <mujoco>
          <option timestep="0.002" cone="elliptic" iterations="30"/>
          <asset>
            <hfield name="ground" nrow="21" ncol="21" size=".5 .5 .1 .1" elevation="{elevation}"/>
          </asset>
          <worldbody>
            {ground}
            <body pos="0.004 0.003 0.14">
              <freejoint/><geom {solid} mass="2" condim="6" friction="1 .02 .01"/>
              <body><joint name="j"/><geom size=".01" mass=".1" contype="0" conaffinity="0"/></body>
            </body>
          </worldbody>
          <actuator><position joint="j"/></actuator>
        </mujoco>""")
    still = np.zeros((1, model.nv))
    output = jax.jit(SimdEngine(model, grips=()))(
        PhysicsState(model.qpos0[None], still, still),
        vary_inertials(model, np.ones((1, model.nbody)), np.zeros(1), np.zeros((1, 3))),
        Hardware(np.ones((1, 2)), kp=np.zeros((1, 1)), kd=np.full((1, 1), 0.01)),
        np.zeros((1, 600, 1)),
    )
    assert output.state.qpos[0, 2] == pytest.approx(height, abs=1.5e-3)
    assert np.abs(output.state.qvel[0, :3]).max() < 0.01
    assert not output.troubles["overflow"].any()
