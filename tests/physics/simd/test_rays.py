import jax
import mujoco
import numpy as np
import pytest

from jaxrl_loco import DepthCamera, Lidar, Physics, Rays, Terrain, g1, go2, override
from jaxrl_loco.physics.engines.simd.rays import SimdCaster
from jaxrl_loco.physics.legged import LeggedScene
from jaxrl_loco.physics.rays import MujocoCaster, RayCaster

CAMERA = DepthCamera(pos=(0.33, 0, 0.06), pitch=1.3, shape=(19, 23))
GROUNDS = {
    "floor": None,
    "boxes": Terrain(("staircase", "ramps", "gaps", "stones"), levels=1, step_height=0.2),
    "height field": Terrain(("bumps", "stairs_up", "gaps"), levels=1),
}


def scattered(scene, count):
    """Return poses all over the ground, with the limbs anywhere."""
    rng = np.random.default_rng(0)
    qpos = np.tile(scene.home_qpos, (count, 1))
    qpos[:, :2] = rng.uniform(-1, 1, (count, 2)) * (3, 9)
    qpos[:, 2] += 0.1 + np.maximum(scene.ground.height(qpos[:, :2]), 0)
    qpos[:, 3:7] = rng.normal(size=(count, 4)) * (1, 0.15, 0.15, 1)
    qpos[:, 3:7] /= np.linalg.norm(qpos[:, 3:7], axis=1, keepdims=True)
    qpos[:, 7:] += rng.uniform(-0.7, 0.7, qpos[:, 7:].shape)
    return qpos


def by_mj_ray(model, qpos, origins, directions):
    data = mujoco.MjData(model)
    data.qpos = qpos
    mujoco.mj_kinematics(model, data)
    turn, hit = data.xmat[1].reshape(3, 3), np.zeros(1, np.int32)
    distances, bodies = [], []
    for origin, direction in zip(*np.broadcast_arrays(origins, directions), strict=True):
        start = data.xpos[1] + turn @ origin
        distances.append(mujoco.mj_ray(model, data, start, turn @ direction, None, 1, 1, hit))
        bodies.append(model.geom_bodyid[hit[0]] * (hit[0] >= 0))
    return np.array(distances), np.array(bodies)


@pytest.mark.parametrize("backend", ["simd", "native"])
@pytest.mark.parametrize("ground", GROUNDS)
def test_a_depth_image_agrees_with_mujocos_rays_to_a_millimetre(ground, backend):
    scene = LeggedScene(go2(), Physics(backend=backend), GROUNDS[ground])
    qpos = scattered(scene, 19)

    def picture(qpos):
        return CAMERA.readings(scene.caster(CAMERA.rays(), qpos, CAMERA.pose(qpos[3:7]), due))

    due = np.array(True)
    pictures = np.asarray(jax.jit(jax.vmap(picture))(qpos)).reshape(len(qpos), -1)
    directions = CAMERA.directions_in_base().reshape(-1, 3).astype(float)
    found = [by_mj_ray(scene.model, x, np.array(CAMERA.pos), directions) for x in qpos]
    depths, bodies = map(np.array, zip(*found, strict=True))
    expected = depths * ((depths >= CAMERA.near) & (depths <= CAMERA.far))
    assert ((bodies > 1) & (expected > 0)).sum() > 20, "The legs should be in some pictures."
    np.testing.assert_allclose(pictures, expected, atol=1e-3)


def test_rays_from_many_origins_agree_on_a_humanoid_and_can_leave_out_its_limbs():
    scene = LeggedScene(override(g1(), {"driven": ()}), Physics(), GROUNDS["boxes"])
    qpos = scattered(scene, 5)
    directions = Lidar().directions().reshape(-1, 3)
    origins = np.random.default_rng(1).uniform(-0.3, 0.3, directions.shape)
    poses, due = np.c_[np.zeros((5, 3)), qpos[:, 3:7]].astype(np.float32), np.ones(5, bool)
    seen = {}
    for meet_limbs in (True, False):
        rays = Rays(origins, directions, 5.0, meet_limbs)
        seen[meet_limbs] = SimdCaster(scene.model)(rays, qpos, poses, due)
        expected = MujocoCaster(scene.model)(rays, qpos, poses, due)
        np.testing.assert_allclose(seen[meet_limbs], expected, atol=1e-3)
    assert (seen[True] != seen[False]).mean() > 0.05


def test_a_robot_that_is_not_due_or_has_diverged_reads_nothing():
    scene = LeggedScene(go2(), Physics(), GROUNDS["height field"])
    qpos = scattered(scene, 3)
    qpos[2, 0] = np.nan
    poses = jax.vmap(CAMERA.pose)(qpos[:, 3:7])
    for caster in (SimdCaster, MujocoCaster):
        distances = caster(scene.model)(CAMERA.rays(), qpos, poses, np.array([True, False, True]))
        assert distances[0].all() and not distances[1].any() and np.isfinite(distances[2]).all()


def test_scenery_that_the_vector_engine_lacks_is_seen_by_mujoco():
    def add_ball(spec):
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_SPHERE, size=(0.5, 0, 0), pos=(3, 0, 1))

    scene = LeggedScene(go2(), Physics(), add_objects=add_ball)
    qpos = scene.home_qpos.copy()
    qpos[2] = 1
    ahead = Rays(np.zeros(3), np.array([[1.0, 0, 0]]), 10.0)
    pose = np.array([0, 0, 0, 1, 0, 0, 0], np.float32)
    distance = RayCaster(scene.model, Physics())(ahead, qpos, pose, np.array(True))
    assert distance == pytest.approx([2.5])
