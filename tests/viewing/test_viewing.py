import ctypes.util
import re
from pathlib import Path
from unittest import mock

import imageio.v3 as imageio
import numpy as np
import pytest

from jaxrl_loco import InputError, g1, play, record_playback
from jaxrl_loco.command_line import exit_status
from jaxrl_loco.physics.legged import LeggedScene
from jaxrl_loco.tasks.joystick.commands import Commands
from jaxrl_loco.viewing import page
from jaxrl_loco.viewing.stage import dress
from jaxrl_loco.viewing.window import Keyboard
from tests.small import system_in


@pytest.fixture(scope="module")
def playback(small_run):
    return record_playback(small_run, seconds=0.4)


def test_without_a_display_a_new_page_is_written_and_the_run_is_untouched(
    small_run, monkeypatch, capsys
):
    def files():
        return {path: path.stat().st_mtime_ns for path in small_run.path.rglob("*")}

    monkeypatch.setattr("jaxrl_loco.viewing.window.has_display", lambda: False)
    Path("playback.html").write_text("mine")
    before = files()
    assert exit_status(play.main, [f"--run={small_run.path}", "--seconds=0.4"]) == 0
    assert (
        "playback_2.html" in capsys.readouterr().out and Path("playback.html").read_text() == "mine"
    )
    assert files() == before

    text = Path("playback_2.html").read_text()
    system = system_in(text)
    assert (len(system["states"]["x"]), system["opt"]["timestep"]) == (20, 0.02)
    assert len(system["geoms"]) == 14 and "viewer.camera.position.set(" in text
    assert system["states"]["x"][-1]["pos"][0][2] == pytest.approx(0.27, abs=0.05)


def test_names_stay_text_in_the_page(small_run):
    name = "</script><img src=x onerror='a'>\"*/"
    scene = LeggedScene(small_run.config.robot, small_run.config.physics)
    scene.spec.body("trunk").name = name
    text = page.render(name, dress(scene, scene.model.nq), scene.home_qpos[None], 0.02)
    assert "<img" not in text and "&lt;/script&gt;&lt;img" in text
    assert all(re.fullmatch(r"\w+", body) for body in system_in(text)["geoms"])


@pytest.mark.skipif(not ctypes.util.find_library("OSMesa"), reason="there is no OSMesa")
@pytest.mark.parametrize("name", ["a b.gif", "é.MP4"])
def test_a_video_shows_a_moving_robot(playback, name):
    playback.save_video(name, width=160)
    frames = imageio.imread(name, index=None, extension=Path(name).suffix.lower())[..., :3]
    assert frames.shape == (10, 100, 160, 3)
    assert np.abs(frames[0].astype(int) - frames[5])[20:90, 40:120].max() > 50


def test_a_missing_opengl_library_is_named(playback, monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "disable")
    with pytest.raises(InputError, match="apt install libosmesa6"):
        playback.save_video("x.gif")
    assert not list(Path().iterdir())


def test_keys_steer_within_the_trained_commands():
    keyboard, up, left, space = Keyboard((Commands().low, Commands().high), (0, 0, 0)), 265, 263, 32
    for key in [up] * 15 + [left]:
        keyboard.press(key)
    np.testing.assert_allclose(keyboard.command, [1, 0, 0.2])
    keyboard.press(space)
    assert not keyboard.command.any()


@pytest.fixture
def gliding_clip():
    """For a second at 10 Hz, the G1 glides at 1 m/s, 0.2 m above our floor."""
    rows = [[x / 10, 0, 0.97, 0, 0, 0, 1, *g1().home] for x in range(11)]
    np.savetxt("glide.csv", rows, delimiter=",")
    return ["--clip=glide.csv", "--config.task.clip.fps=10"]


def test_a_clip_is_shown_on_the_floor_with_no_run(gliding_clip):
    assert exit_status(play.main, [*gliding_clip, "--html=clip.html"]) == 0
    states = system_in(Path("clip.html").read_text())["states"]["x"]
    assert len(states) == 51
    assert states[-1]["pos"][0] == pytest.approx([1, 0, 0.77], abs=0.01)


def test_a_clip_repeats_in_the_window_until_it_is_closed(gliding_clip, monkeypatch):
    viewer = mock.MagicMock()
    opened = viewer.launch_passive.return_value.__enter__.return_value
    opened.is_running.side_effect = [True] * 7 + [False]
    shown = []
    opened.sync = lambda: shown.append(viewer.launch_passive.call_args.args[1].qpos[0])
    monkeypatch.setattr("jaxrl_loco.viewing.window.has_display", lambda: True)
    monkeypatch.setattr("jaxrl_loco.viewing.window._import_viewer", lambda: viewer)
    assert exit_status(play.main, [*gliding_clip, "--seconds=0.1"]) == 0
    np.testing.assert_allclose(shown, [0, 0.02, 0.04, 0.06, 0.08, 0, 0.02], atol=1e-6)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "or give --clip"),
        (["--clip=x.csv", "--course=stairs_up"], "are for a run"),
        (["--config=appo_go1"], "has no clip"),
    ],
)
def test_play_needs_one_run_or_one_clip(flags, message, capsys):
    assert exit_status(play.main, flags) == 2
    assert message in capsys.readouterr().err
