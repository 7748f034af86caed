"""What the vector engine cannot do is refused by name, or left to MuJoCo under `auto`."""

import mujoco
import numpy as np
import pytest

from jaxrl_loco import InputError, Physics, Terrain, fit, load_config
from jaxrl_loco.physics.engines.simd.engine import SimdEngine
from jaxrl_loco.simd import build, library
from tests.physics.simd.trees import GEOM, add_floor, random_tree
from tests.small import BATCH, simulator_of, small_config

EDITS = {
    "a closed linkage": lambda spec: spec.add_equality(
        type=mujoco.mjtEq.mjEQ_CONNECT, objtype=mujoco.mjtObj.mjOBJ_BODY, name1="0", name2="1"
    ),
    "a tendon": lambda spec: spec.add_tendon().wrap_joint("1.0", 1),
    "a ball joint": lambda spec: (
        spec.body("0")
        .add_body(mass=1, inertia=(1, 1, 1), explicitinertial=True)
        .add_joint(type=mujoco.mjtJoint.mjJNT_BALL)
    ),
    "a body besides": lambda spec: spec.worldbody.add_body().add_geom(size=(1, 0, 0)),
    "gravity compensation": lambda spec: setattr(spec.body("1"), "gravcomp", 1),
    "the option viscosity": lambda spec: setattr(spec.option, "viscosity", 1),
    "an option flag": lambda spec: setattr(
        spec.option, "disableflags", mujoco.mjtDisableBit.mjDSBL_LIMIT
    ),
    "a geared motor": lambda spec: setattr(spec.actuators[0], "gear", (2, 0, 0, 0, 0, 0)),
    "the scenery has a sphere": lambda spec: spec.worldbody.add_geom(size=(1, 0, 0)),
    "parts of the ground differ": lambda spec: spec.worldbody.add_geom(
        type=GEOM.mjGEOM_BOX, size=(1, 1, 1), priority=5
    ),
    "the box on '0' cannot touch other limbs": lambda spec: spec.body("0").add_geom(
        type=GEOM.mjGEOM_BOX, size=(1, 1, 1)
    ),
    "a clock sensor": lambda spec: spec.add_sensor(type=mujoco.mjtSensor.mjSENS_CLOCK),
}


@pytest.mark.parametrize("reason", EDITS)
def test_a_part_that_it_cannot_simulate_is_named(reason):
    spec = add_floor(random_tree(np.random.default_rng(0)))
    SimdEngine(spec.copy().compile(), grips=())
    EDITS[reason](spec)
    with pytest.raises(InputError, match=reason):
        SimdEngine(spec.compile(), grips=())


def test_a_cylinder_on_rough_ground_is_told_the_setting_that_rounds_it():
    assert simulator_of(Physics(contacts="all")).backend == "simd"
    kerbs = Terrain(("kerbs",), levels=1)
    simulator = simulator_of(Physics(contacts="all"), kerbs)
    assert simulator.backend == "native" and "physics.round_shapes" in simulator.fallback_reason
    assert simulator_of(Physics(contacts="all", round_shapes=True), kerbs).backend == "simd"


def test_the_hand_trains_on_mujoco_and_the_banner_says_why(capsys):
    run = fit(small_config("appo_allegro", {"total_steps": BATCH}))
    assert run.config.physics.backend == "native"
    assert "vector engine cannot run: the model has a body besides" in capsys.readouterr().out
    with pytest.raises(InputError, match=r"a body besides one free robot.*physics.backend=auto"):
        load_config("appo_allegro", {"physics.backend": "simd"}).build_env()


def test_a_library_that_is_missing_stale_or_broken_leaves_mujoco(monkeypatch, tmp_path):
    (tmp_path / "handler.cc").write_text("// edited")
    monkeypatch.setattr(build, "SOURCES", [tmp_path / "handler.cc"])
    assert "has not been built" in simulator_of(Physics()).fallback_reason

    (tmp_path / "other_builds").mkdir()
    (tmp_path / "other_builds" / build.library_name(library.instruction_sets()[0])).write_text("?")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(build, "PACKAGE", "other_builds")
    simulator = simulator_of(Physics())
    assert simulator.backend == "native" and "could not be loaded" in simulator.fallback_reason
    with pytest.raises(InputError, match="Install jaxrl_loco again"):
        simulator_of(Physics(backend="simd"))
