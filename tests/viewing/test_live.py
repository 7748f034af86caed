import itertools
import shutil
import socket
import time
import urllib.request
from pathlib import Path
from unittest.mock import Mock

import msgspec
import mujoco
import numpy as np
import pytest
import viser
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from jaxrl_loco import InputError, Physics, go2, play
from jaxrl_loco.command_line import exit_status
from jaxrl_loco.evaluation.loading import load_run
from jaxrl_loco.physics.legged import LeggedScene
from jaxrl_loco.robots.go2 import go2_spec
from jaxrl_loco.runs.folders import Run, checkpoints_of
from jaxrl_loco.viewing.live.checkpoints import CheckpointChoice
from jaxrl_loco.viewing.live.server import Address, serving
from jaxrl_loco.viewing.live.viewer import Viewer
from jaxrl_loco.viewing.playback import Performance
from jaxrl_loco.viewing.simulation import Controls, Simulation
from jaxrl_loco.viewing.stage import dress


@pytest.fixture
def server():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with serving(Address(port=port)) as server:
        yield server


def eventually(ask):
    for _ in range(600):
        if answer := ask():
            return answer
        time.sleep(0.05)
    raise TimeoutError


def open_socket(server, host="127.0.0.1", **options):
    """The connection is always to loopback, whatever `host` the request names."""
    place = socket.create_connection(("127.0.0.1", server.get_port()))
    protocol = [f"viser-v{viser.__version__}"]
    return connect(f"ws://{host}:9000", sock=place, subprotocols=protocol, proxy=None, **options)


@pytest.mark.parametrize(
    ("host", "origin"),
    [
        ("127.0.0.1", "https://other.test"),
        ("127.0.0.1", "http://127.0.0.1:9001"),
        ("127.0.0.1", "null"),
        ("other.test", "http://other.test:9000"),
    ],
)
def test_another_sites_page_is_refused(server, host, origin):
    with pytest.raises(InvalidStatus, match="403"):
        open_socket(server, host, origin=origin)


def test_its_own_page_connects_through_a_forwarded_port_and_gets_no_public_link(server):
    server.request_share_url = Mock()
    heard = Mock(return_value=None)
    server._websock_server.register_handler(viser._messages.ShareUrlDisconnect, heard)
    with open_socket(server, "localhost", origin="http://localhost:9000") as client:
        for kind in ("ShareUrlRequest", "ShareUrlDisconnect"):
            client.send(msgspec.msgpack.encode({"type": kind}))
        eventually(lambda: heard.called)
    assert not server.request_share_url.called


def test_a_client_on_loopback_is_sent_a_robot_that_follows_the_slider(server):
    performance = Performance(command=(0.5, 0, 0), seconds=None)
    viewer = Viewer(server, load_run("pretrained:go2"), performance)
    place = f"127.0.0.1:{server.get_port()}"
    assert server.get_host() == "127.0.0.1"
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        f"http://{place}"
    ) as page:
        assert b"<html" in page.read()

    protocol = [f"viser-v{viser.__version__}"]
    with connect(f"ws://{place}", subprotocols=protocol, proxy=None, max_size=None) as client:
        sizes = itertools.accumulate(len(client.recv(30)) for _ in itertools.count())
        assert next(size for size in sizes if size > 20_000)  # its meshes
        speeds = [viewer.step().situation.base_vel[0] for _ in range(150)]
        viewer.show()
        viewer.plot()
    assert np.mean(speeds[-50:]) == pytest.approx(0.5, abs=0.1)


def test_each_control_reaches_the_simulation():
    simulation = Simulation(load_run("pretrained:go2"), (0, 0, 0), None)
    standing = Controls(np.zeros(3), friction=0.8)

    def torque_at_rest():
        simulation.reset()
        return np.abs([simulation.step(standing).situation.joint_torque for _ in range(80)][50:])

    unloaded = torque_at_rest()[:, 2::3].mean()
    kicked = simulation.step(standing._replace(kick=(0.0, 2.0), friction=0.3)).situation
    assert np.linalg.norm(kicked.base_vel) > 1.5 and kicked.friction[0] == pytest.approx(0.3)
    simulation.load(0.5)
    assert torque_at_rest()[:, 2::3].mean() > 1.3 * unloaded


def test_a_new_checkpoint_is_picked_up(server, small_run):
    run = Run(Path(shutil.copytree(small_run.path, "run")), small_run.config)
    weights = load_run(run).weights
    choice = CheckpointChoice(server.gui, run, weights)
    eventually(choice.news)
    assert choice.iteration == 6
    changed = weights.replace(params=weights.params | {"log_std": np.full(12, 7, np.float32)})
    checkpoints_of(run).save(9, {"agent": {"actor": changed}}, keep=3)
    assert eventually(choice.news).params["log_std"].tolist() == [7] * 12 and choice.iteration == 9


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--run=pretrained:go2", "--port=9"], "Add --live"),
        (["--run=pretrained:go2", "--live", "--html=x.html"], "writes nothing"),
        (["--run=pretrained:go22", "--live"], "Did you mean 'pretrained:go2'"),
    ],
)
def test_wrong_flags_are_refused(flags, message, capsys):
    assert exit_status(play.main, flags) == 2
    assert message in capsys.readouterr().err


def test_a_robot_wears_another_models_meshes_on_the_links_of_the_same_joints():
    spec = go2_spec()
    spec.add_mesh(name="cap", uservert=0.01 * np.vstack([np.eye(3), -np.ones(3)]).ravel())
    cover = spec.body("FL_calf").add_body(name="cover", pos=(0, 0, -0.1))
    cover.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname="cap", contype=0, conaffinity=0)
    spec.body("FL_calf").name = "another name"
    Path("maker").mkdir()
    scene = LeggedScene(go2(), Physics())
    with pytest.raises(InputError, match="Name the robot's own folder"):
        dress(scene, scene.model.nq, "maker")

    Path("maker/go2.xml").write_text(spec.to_xml())
    model = dress(scene, scene.model.nq, "maker")
    (skin,) = np.flatnonzero(model.geom_dataid >= 0)
    assert model.geom_bodyid[skin] == model.body("FL_calf").id
    np.testing.assert_allclose(model.geom_pos[skin], [0, 0, -0.1], atol=3e-3)
    assert model.geom("foot_FL").rgba[3] == 0 < model.geom("foot_FR").rgba[3]
