"""The live viewer and the pages, as a person uses them."""

import io
import shutil
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from jaxrl_loco import record_playback
from jaxrl_loco.evaluation.loading import load_run
from jaxrl_loco.runs.folders import Run
from jaxrl_loco.viewing.live.server import Address, serving
from jaxrl_loco.viewing.live.viewer import Viewer
from jaxrl_loco.viewing.playback import Performance
from tests.viewing.browser import browsing


class Screen(SimpleNamespace):
    def field(self, label):
        row = self.page.locator("label").get_by_text(label, exact=True)
        return row.locator("xpath=ancestor::div[.//input][1]").locator("input:visible")

    def type(self, label, text, then="Enter"):
        self.field(label).click()
        self.page.keyboard.press("Control+a")
        self.page.keyboard.type(text, delay=30)
        self.page.keyboard.press(then)

    def choose(self, label, option):
        self.field(label).click()
        self.page.get_by_role("option", name=option, exact=True).click()

    def until(self, is_so):
        deadline = time.monotonic() + 120
        while not is_so():
            assert not self.running.done(), self.running.exception()
            assert time.monotonic() < deadline
            self.page.wait_for_timeout(50)

    def forward(self):
        return self.viewer.panel.controls().command[0]


@pytest.fixture(scope="module")
def screen(small_run, tmp_path_factory):
    run = Run(
        shutil.copytree(small_run.path, tmp_path_factory.mktemp("x") / "run"), small_run.config
    )
    damaged = shutil.copytree(run.path / "checkpoints/00000006", run.path / "checkpoints/00000003")
    shutil.rmtree(damaged / "agent")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    closed = threading.Event()
    with serving(Address(port=port)) as server, ThreadPoolExecutor(1) as thread:
        viewer = Viewer(server, load_run(run), Performance(command=None, seconds=None))

        def keep_running():
            while not closed.is_set():
                viewer.run(0.5)

        running = thread.submit(keep_running)
        try:
            with browsing(f"http://127.0.0.1:{server.get_port()}", draws=False) as page:
                page.get_by_text("Conditions").click()
                yield Screen(page=page, viewer=viewer, running=running)
        finally:
            closed.set()
    running.result()


def test_a_typed_number_keeps_its_sign_and_its_sliders_ends(screen):
    for text, expected in (("-0.5", -0.5), ("7", 1.0), ("-9", -0.6), ("0.25", 0.25), ("-", 0.25)):
        screen.type("forward, m/s", text)
        screen.until(lambda x=expected: screen.forward() == x)
        screen.until(lambda x=expected: screen.field("forward, m/s").input_value() == f"{x:g}")


def test_the_speed_can_be_typed_and_is_never_zero(screen):
    for text, expected in (("0.5", 0.5), ("0", 0.05), ("1", 1.0)):
        screen.type("speed", text)
        screen.until(lambda x=expected: screen.viewer.panel.speed.value == x)


def test_the_driving_keys_work_after_a_click_on_any_control(screen):
    clicks = (
        lambda: screen.field("follow").click(),
        lambda: screen.field("friction").click(),
        lambda: screen.page.get_by_role("button", name="Reset").click(),
        lambda: screen.choose("ground", "floor"),
    )
    for click in clicks:
        screen.page.keyboard.press("Space")
        screen.until(lambda: screen.forward() == 0)
        click()
        screen.page.wait_for_timeout(200)
        screen.page.keyboard.press("i")
        screen.until(lambda: screen.forward() == 0.1)


def test_the_ground_changes_and_changes_back(screen):
    def has_boxes():
        return (screen.viewer._simulation.scene.model.geom_bodyid == 0).sum() > 1

    for ground in ("kerbs", "floor"):
        screen.choose("ground", ground)
        screen.until(lambda x=ground: has_boxes() == (x == "kerbs"))
        screen.until(lambda: screen.field("state").input_value().startswith("1."))


def test_the_panel_is_true_while_paused(screen):
    state = screen.field("state").input_value
    screen.field("pause (Enter)").click()
    screen.until(lambda: "paused" in state())
    screen.page.get_by_role("button", name="Reset").click()
    screen.until(lambda: state().startswith("0.0 s"))
    screen.page.get_by_role("button", name="Push").click()
    screen.until(lambda: "a push to come" in state())
    screen.type("payload, share", "0.5")
    screen.until(lambda: screen.viewer._payload == 0.5)
    screen.field("pause (Enter)").click()
    screen.until(lambda: "paused" not in state())


def test_a_checkpoint_that_cannot_be_read_is_said_to_be(screen):
    message = screen.page.get_by_text("Checkpoint 3 cannot be read. It shows iteration 6.")
    screen.choose("checkpoint", "3")
    screen.until(message.is_visible)
    screen.choose("checkpoint", "newest")
    screen.until(message.is_hidden)


def test_the_plots_have_units_and_legends(screen):
    plot = screen.page.locator(".uplot", has_text="yaw, rad/s")
    screen.until(plot.is_visible)
    assert plot.locator(".u-legend .u-label").all_inner_texts() == ["actual", "wanted"]
    assert plot.bounding_box()["width"] > 300


def test_a_playback_shows_its_robot_with_no_network(small_run):
    record_playback(small_run, seconds=0.2).save_html("page.html")
    with ThreadPoolExecutor(1) as thread:  # A thread can have only one Playwright.
        picture = thread.submit(_picture_of, Path("page.html").absolute().as_uri()).result()
    assert len(np.unique(picture[100:200, 50:200].reshape(-1, 3), axis=0)) > 100


def _picture_of(url):
    with browsing(url, (500, 300)) as page:
        page.wait_for_selector(".lil-gui")
        page.evaluate("window.requestAnimationFrame = () => {}")  # One more frame is enough.
        return np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("RGB"))
