import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import jax
import mujoco
import numpy as np
import onnxruntime
import pytest

from jaxrl_loco import InputError, InteractiveEnv, export_run, fit, g1, load_config
from jaxrl_loco.evaluation.by_clip import evaluate_clips
from jaxrl_loco.evaluation.loading import load_run
from jaxrl_loco.hardware.unitree.exports import open_export
from jaxrl_loco.hardware.unitree.models import MODELS
from jaxrl_loco.mdp.mirrors import Mirrors
from jaxrl_loco.motion.files.kinematics import Kinematics
from jaxrl_loco.motion.files.writing import write_clip
from jaxrl_loco.motion.flaws import sound_stretches
from jaxrl_loco.motion.routine import routine
from jaxrl_loco.physics.ground import FlatGround
from jaxrl_loco.robots.catalogue import robot_spec
from jaxrl_loco.tasks.tracking.streaming import Streamer
from tests.small import BATCH, pipeline_of, small_config


def write_folder(folder, count=4):
    """Each clip is a later stretch of the built-in one, and the last is in a folder within."""
    rows = routine(g1(), 0.02)
    Path(folder, "more").mkdir(parents=True)
    for index in range(count):
        name = f"{'more/' * (index == count - 1)}take{index}.csv"
        write_clip(Path(folder, name), rows[100 * index :][:120], g1(), 0.02)
    return str(folder)


def test_all_frames_kinematics_are_mujocos():
    rng = np.random.default_rng(0)
    rows = rng.uniform(-1, 1, (5, 36))
    rows[:, 3:7] /= np.linalg.norm(rows[:, 3:7], axis=1, keepdims=True)
    kinematics = Kinematics(g1())
    FlatGround().add_to(spec := robot_spec("g1"))
    data = mujoco.MjData(model := spec.compile())
    placed = kinematics.placed(rows)
    wrist = kinematics.body(placed, "left_wrist_yaw_link")
    for index, (row, lowest) in enumerate(zip(rows, kinematics.body_height(placed), strict=True)):
        data.qpos = row
        mujoco.mj_kinematics(model, data)
        assert wrist.pos[index] == pytest.approx(data.body("left_wrist_yaw_link").xpos)
        assert wrist.axes[index].ravel() == pytest.approx(data.body("left_wrist_yaw_link").xmat)
        heights = [
            mujoco.mj_geomDistance(model, data, 0, x, 1e6, None) for x in kinematics._upper_geoms
        ]
        assert lowest == pytest.approx(min(heights))


@pytest.mark.parametrize(
    ("kind", "column", "change"),
    [
        ("leap", 0, np.ones(250)),
        ("impossible speed", 25, np.ones(250)),
        ("sinking", 2, -0.15 * np.sin(np.linspace(0, np.pi, 20))),
        ("floating", 2, np.minimum(np.sin(np.linspace(0, np.pi, 80)), 0.2)),
        ("sliding", 1, np.minimum(0.02 * np.arange(250), 0.6)),
    ],
)
def test_each_kind_of_flaw_is_found_and_cut_out(kind, column, change):
    rows = routine(g1(), 0.02)[:450]
    kinematics = Kinematics(g1())
    assert sound_stretches(rows, 0.02, kinematics)[1] == []
    rows[200 : 200 + len(change), column] += change
    stretches, (flaw,) = sound_stretches(rows, 0.02, kinematics)
    assert flaw.kind == kind and flaw.seconds == pytest.approx(4.07, abs=0.08)
    assert len(stretches) == 2 and 180 < len(stretches[0]) < 200


def lying_midway():
    rows = routine(g1(), 0.02)[:450]
    down = np.clip(2 * np.sin(np.linspace(0, np.pi, 100)), 0, 1)
    rows[200:300, 2] -= 0.68 * down
    rows[200:300, 3:7] = [(np.cos(x), 0, -np.sin(x), 0) for x in np.pi / 4 * down]
    return rows


def test_lying_is_cut_out_only_if_asked():
    rows = lying_midway()
    kinematics = Kinematics(g1())
    for upright_only in (False, True):
        stretches, flaws = sound_stretches(rows, 0.02, kinematics, upright_only=upright_only)
        assert ("on the floor" in dict(flaws)) == upright_only
    assert len(stretches) == 2 and np.vstack(stretches)[:, 2].min() > 0.4


def test_a_folder_is_summarised_split_and_mirrored(capsys):
    folder = write_folder("clips")
    Path("clips/broken.csv").write_text("hello")
    Path("clips/._take0.csv").write_bytes(bytes(100))
    config = load_config("appo_g1_general", {"task.clip.file": folder, "task.held_out_share": 0.25})
    library = Streamer(config.task.resolved(config.robot), config.robot).library
    printed = capsys.readouterr().err
    assert "from 4 files" in printed and "1 x unreadable file: broken.csv" in printed
    assert len(library.names) == 3 + 3 + 1 and library.names[-1] == "standing"

    rows = np.float32(library.first_rows[[0, 3]] + 60)
    own, twin = (jax.device_get(jax.jit(library.at)(row)) for row in rows)
    assert library.names[3] == f"{library.names[0]}, mirrored"
    np.testing.assert_allclose(own.foot_height, twin.foot_height[::-1], atol=1e-4)
    left, right = (library.bodies.index(f"{x}_wrist_yaw_link") for x in ("left", "right"))
    np.testing.assert_allclose(own.bodies.pos[left] * (1, -1, 1), twin.bodies.pos[right], atol=1e-4)


def test_the_signal_has_the_clips_frames_and_the_controller_ignores_where_they_are():
    config = load_config("appo_g1_general", {"task.clip.file": None, "task.held_out_share": 0})
    env = InteractiveEnv(config)
    steps = [env.step() for _ in range(30)]
    clip = routine(g1(), 0.02)
    signals = steps[-1].signals
    np.testing.assert_allclose(
        signals["reference"][:, 7:], clip[[28, 30, 32, 38, 50], 7:], atol=1e-4
    )

    pipeline = pipeline_of(config, ["reference"])
    moved = signals["reference"].copy()
    moved[:, :2] = moved[:, 1::-1] * (-1, 1) + (7, -3)  # a quarter turn to the left
    moved[:, 3:7] = -np.sqrt([0.5, 0, 0, 0.5])
    observe = jax.jit(lambda x: pipeline.from_signals(pipeline.initial_state(), signals | x)[1])
    seen = observe({})["reference"]
    np.testing.assert_allclose(observe({"reference": moved})["reference"], seen, atol=1e-4)
    np.testing.assert_allclose(seen[5:8], steps[-1].situation.reference.base_vel, atol=0.01)


def test_mirrored_signals_give_the_observations_that_the_mirror_rules_predict():
    config = load_config("appo_g1_general", {"task.clip.file": None})
    robot = config.robot
    pipeline = pipeline_of(config, ["sensors", "averages", "reference"])

    def twin(angles):
        return angles[..., robot.mirror_joints] * robot.mirror_signs

    observe = jax.jit(pipeline.from_signals)
    states = [pipeline.initial_state()] * 2
    rng = np.random.default_rng(0)
    for _ in range(2):  # The estimates need a step before them.
        frames = rng.normal(np.r_[0, 0, 0.8, 1, 0, 0, 0, robot.home], 0.05, (5, 36))
        frames[:, 3:7] /= np.linalg.norm(frames[:, 3:7], axis=1, keepdims=True)
        own = {
            "gyro": rng.normal(size=3),
            "gravity": np.array([0.36, 0.48, -0.8]),
            "joint_pos": rng.normal(robot.home, 0.02),
            "joint_vel": rng.normal(size=29),
            "reference": frames,
        }
        mirrored = {
            "gyro": own["gyro"] * (-1, 1, -1),
            "gravity": own["gravity"] * (1, -1, 1),
            "joint_pos": twin(own["joint_pos"]),
            "joint_vel": twin(own["joint_vel"]),
            "reference": np.c_[frames[:, :7] * (1, -1, 1, 1, -1, 1, -1), twin(frames[:, 7:])],
        }
        states, seen = zip(*map(observe, states, (own, mirrored)), strict=True)
    for name, space in pipeline.spaces.items():
        np.testing.assert_allclose(space.mirror(seen[0][name]), seen[1][name], atol=1e-3)


def test_a_rule_for_each_foot_is_not_spread_over_a_table_of_vectors():
    mirrors = Mirrors(g1(), {})
    np.testing.assert_array_equal(mirrors.of("vector", 6, "x", rows=2).signs, [1, -1, 1] * 2)
    with pytest.raises(InputError, match="gives 6 numbers, but mirror='feet' is for 2"):
        mirrors.of("feet", 6, "x", rows=2)


@pytest.mark.parametrize(
    ("name", "away", "fails"),
    [
        ("appo_g1_general", (3, 0, 0), False),
        ("appo_g1_general", (0, 0, -0.3), True),
        ("ppo_g1_tracking", (3, 0, 0), True),
    ],
)
def test_drift_is_a_failure_only_for_a_tracker_that_carries_its_clip(name, away, fails):
    pose = {"gravity": np.array([0, 0, -1]), "bodies": SimpleNamespace(pos=np.zeros((1, 3)))}
    reference = SimpleNamespace(base_pos=np.array([0, 0, 0.8]), **pose)
    s = SimpleNamespace(base_pos=reference.base_pos + away, reference=reference, **pose)
    failures = load_config(name).task.failures().values()
    assert any(x.function(s, **x.params) for x in failures) == fails


def test_a_run_is_judged_by_file_and_exports_without_its_folder():
    changes = {"task.clip.file": write_folder("clips"), "task.held_out_share": 0.25}
    run = fit(small_config("appo_g1_general", changes | {"total_steps": BATCH}), quiet=True)
    tables = evaluate_clips(load_run(run), seed=0)
    assert len(tables["training"]) == 3 and len(tables["held_out"]) == 1
    order = [(x["finished"], -x["joint_error"]) for x in tables["training"].values()]
    assert order == sorted(order)

    shutil.rmtree("clips")
    export_run(run.path, "out")
    metadata = onnxruntime.InferenceSession("out/controller.onnx").get_modelmeta()
    assert json.loads(metadata.custom_metadata_map["reference_times"]) == [
        -0.04,
        0,
        0.04,
        0.16,
        0.4,
    ]
    assert "clips/" not in metadata.custom_metadata_map["jaxrl_loco"]

    write_clip(Path("lying.csv"), lying_midway(), g1(), 0.02)
    with pytest.raises(InputError, match="goes down to the floor"):
        open_export(Path("out"), MODELS["g1"], clip="lying.csv")


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("appo_g1_general", {}, "g1-moves.*CC BY"),
        ("appo_g1_general", {"task.clip.file": "gone/"}, "is not here"),
        ("appo_g1_general", {"task.reference_times": (0.0, 0.03)}, "multiples"),
        ("ppo_g1_tracking", {"task.clip.file": "."}, "is a folder"),
    ],
)
def test_what_cannot_be_streamed_is_refused(name, changes, message):
    with pytest.raises(InputError, match=message):
        load_config(name, changes).build_env()
