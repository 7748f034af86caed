import mujoco
import numpy as np

from jaxrl_loco.physics.frame_sensors import FrameSensors

SENSORS = "".join(
    f'<frame{kind} objtype="{of}" objname="{name}"/>'
    for kind in ("pos", "quat", "linvel", "angvel")
    for of, name in (("xbody", "base"), ("xbody", "arm"), ("geom", "tip"), ("xbody", "post"))
)
MODEL = f"""<mujoco><default><geom size="0.1"/></default><worldbody>
  <body name="base" pos="1 2 3" euler="10 20 30"><freejoint/><geom/>
    <body name="arm" pos="0.3 0 0.1" euler="40 0 10"><geom/>
      <joint axis="1 2 0" pos="0 0.1 0" ref="20"/><joint type="slide" axis="0 1 1"/>
      <body pos="0 0.2 0" euler="0 50 0"><joint type="ball" pos="0.1 0 0"/>
        <geom name="tip" pos="0.1 0.2 0.3" euler="5 15 25"/>
      </body>
    </body>
  </body>
  <body name="post" pos="0 1 0"><geom/></body>
</worldbody><sensor>{SENSORS}</sensor></mujoco>"""


def test_frames_are_where_mujoco_puts_them_through_every_kind_of_joint():
    model = mujoco.MjModel.from_xml_string(MODEL)
    data = mujoco.MjData(model)
    rng = np.random.default_rng(0)
    mujoco.mj_integratePos(model, data.qpos, rng.normal(size=model.nv), 0.5)
    data.qvel = rng.normal(size=model.nv)
    mujoco.mj_forward(model, data)
    found = FrameSensors(model)(np.float32(data.qpos), np.float32(data.qvel))
    np.testing.assert_allclose(found, data.sensordata, atol=1e-5)
