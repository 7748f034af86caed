"""Watch a controller or a clip: live in a browser, in a window, or as a web page or a video.

python -m jaxrl_loco.play --run=RUN --live
python -m jaxrl_loco.play --run=RUN [--html=FILE] [--video=FILE] [--command=0.5,0,0]
python -m jaxrl_loco.play --clip=FILE [--config=CONFIG] [--config.task.clip.fps=60 ...]
"""

import itertools
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from absl import flags

from jaxrl_loco.command_line import (
    define_live_flags,
    define_run_flags,
    parse_flags,
    require_live,
    run,
    start_jax,
)
from jaxrl_loco.config.overrides import split_overrides
from jaxrl_loco.errors import InputError, printable

if TYPE_CHECKING:
    from jaxrl_loco.viewing.playback import Performance, Playback

_CLIP_CONFIG = "ppo_g1_tracking"


def main(arguments: Sequence[str]) -> None:
    given = flags.FlagValues()
    define_run_flags(given, "A run folder, 'latest', a controller.onnx, or pretrained:go2.")
    flags.DEFINE_string(
        "clip", None, "A clip for a general tracker; without --run, preview it.", given
    )
    flags.DEFINE_string("html", None, "Write a page with Brax's viewer.", given)
    flags.DEFINE_string("video", None, "Write an .mp4 or a .gif.", given)
    flags.DEFINE_string("command", None, "Forward m/s, left m/s, yaw rad/s; or an axis.", given)
    flags.DEFINE_float(
        "seconds", None, "Page or video length, s; default 8, or a whole clip.", flag_values=given
    )
    flags.DEFINE_string(
        "course", None, "Rough ground to start on, such as stairs_up, or a file.", given
    )
    flags.DEFINE_integer("width", 640, "Video width, pixels.", flag_values=given)
    flags.DEFINE_string("meshes", None, "A built-in robot's folder in MuJoCo Menagerie.", given)
    define_live_flags(given)
    overrides, arguments = split_overrides(arguments)
    parse_flags(given, arguments, __doc__)
    _check_choice(given, overrides)
    start_jax(given.device)

    from jaxrl_loco.config.validation import validate
    from jaxrl_loco.viewing.playback import Performance

    performance = validate(
        Performance(
            command=given.command, seconds=given.seconds, course=given.course, meshes=given.meshes
        )
    )
    if given.live:
        _play_live(given, performance)
    elif given.run:
        _play_run(given, performance)
    else:
        _play_clip(given, overrides)


def _check_choice(given: flags.FlagValues, overrides: dict[str, str]) -> None:
    if not (given.run or given.clip or given.config):
        raise InputError("Say which run to use, as in --run=latest, or give --clip=FILE.")
    if given.run and overrides:
        raise InputError("A run plays as it was trained. Leave out --config.NAME=VALUE.")
    require_live(given)
    if given.live and (not given.run or given.html or given.video):
        raise InputError("--live shows a run, and writes nothing. Give --run, and no other file.")
    if not given.run and (given.command or given.course):
        raise InputError("--command and --course are for a run. Give --run, or leave them out.")


def _play_live(given: flags.FlagValues, performance: "Performance") -> None:
    from jaxrl_loco.viewing.live.server import Address, require_viser, serving

    require_viser()
    from jaxrl_loco.controller.policies import is_onnx
    from jaxrl_loco.evaluation.loading import load_run
    from jaxrl_loco.runs.folders import open_run
    from jaxrl_loco.viewing.live.checkpoints import wait_for_checkpoint
    from jaxrl_loco.viewing.live.viewer import Viewer

    run = given.run
    if not is_onnx(run):
        run = open_run(run, given.config)
        run.config.robot_task()
        print(f"Run: {printable(run.path)}")
        wait_for_checkpoint(run)
    loaded = load_run(run, given.config, given.clip)
    with serving(Address(given.host, given.port)) as server:
        Viewer(server, loaded, performance).run(performance.seconds or math.inf)


def _play_run(given: flags.FlagValues, performance: "Performance") -> None:
    from jaxrl_loco.evaluation.loading import load_run
    from jaxrl_loco.viewing import window
    from jaxrl_loco.viewing.playback import perform

    loaded = load_run(given.run, given.config, given.clip)
    if loaded.run:
        print(f"Run: {printable(loaded.run.path)}")
    if _wants_window(given):
        window.show(loaded, performance)
    else:
        _write(given, lambda: perform(loaded, performance))


def _play_clip(given: flags.FlagValues, overrides: dict[str, str]) -> None:
    from jaxrl_loco.runs.recipes import load_config
    from jaxrl_loco.viewing import window
    from jaxrl_loco.viewing.playback import Playback
    from jaxrl_loco.viewing.preview import preview_clip

    config = load_config(given.config or _CLIP_CONFIG, overrides)
    preview = preview_clip(config, given.clip, given.seconds, given.meshes)
    if _wants_window(given):
        window.replay(preview)
    else:
        _write(given, lambda: Playback(given.clip or config.name, *preview, fell_at=None))


def _wants_window(given: flags.FlagValues) -> bool:
    from jaxrl_loco.viewing import window

    return given.html is None and given.video is None and window.has_display()


def _write(given: flags.FlagValues, record: Callable[[], "Playback"]) -> None:
    """The paths are checked before anything is recorded."""
    from jaxrl_loco.viewing import page, video

    html = given.html
    if html is None and given.video is None:
        numbered = (f"playback_{number}.html" for number in itertools.count(2))
        names = itertools.chain(["playback.html"], numbered)
        html = next(name for name in names if not Path(name).exists())
    html = None if html is None else page.page_path(html)
    film = None if given.video is None else video.video_path(given.video, given.width)

    playback = record()
    if playback.fell_at is not None:
        print(f"It failed after {playback.fell_at:.1f} s.")
    if html:
        playback.save_html(html)
        print(f"Wrote {printable(html)}. Open it in a browser.")
    if film:
        playback.save_video(film, width=given.width)
        print(f"Wrote {printable(film)}.")


if __name__ == "__main__":
    run(main)
