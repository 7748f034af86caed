"""Files as they come: xacro, DAE, visual meshes, and damage."""

import contextlib
import dataclasses
import random
import shutil
import sys
import xml.etree.ElementTree as ET

import numpy as np
import pytest

from jaxrl_loco import InputError, Physics
from jaxrl_loco.importing.importer import import_file
from jaxrl_loco.physics.legged import LeggedScene
from jaxrl_loco.robots.visuals import mesh_arrays
from jaxrl_loco.viewing.stage import dress
from tests.importing import makers
from tests.importing.scenes import import_text, standing, stands, write

XACRO = '<robot name="dog" xmlns:xacro="http://www.ros.org/wiki/xacro">{}</robot>'


def test_xacro_is_expanded_with_its_packages(monkeypatch):
    links = makers.quadruped().partition(">")[2].removesuffix("</robot>\n")
    links = links.replace('value="5"', 'value="${2 * half}"')
    write(
        "src/parts/body.xacro",
        XACRO.format(f'<xacro:macro name="all" params="half">{links}</xacro:macro>'),
    )
    write(
        "src/dog/urdf/more.xacro",
        XACRO.format('<xacro:include filename="$(find parts)/body.xacro"/>'),
    )
    path = write(
        "src/dog/urdf/dog.xacro",
        XACRO.format('<xacro:include filename="more.xacro"/><xacro:all half="2.5"/>'),
    )
    assert import_file(path).robot == import_text(makers.quadruped()).robot

    shutil.rmtree("src/parts")
    with pytest.raises(InputError, match=r"parts.*--mesh_dir"):
        import_file(path)
    monkeypatch.setitem(sys.modules, "xacrodoc", None)
    with pytest.raises(InputError, match="needs the ros extra"):
        import_file(path)


def test_dae_meshes_make_soles_and_are_shown_but_never_simulated():
    write("meshes/foot.dae", makers.box_dae())
    write("dae/part.dae", makers.box_dae())
    imported = import_text(makers.biped().replace("foot.stl", "foot.dae"))
    model, data = standing(imported)
    assert stands(imported) and "0.200 by 0.080 m" in imported.findings[2]
    toe = data.geom("foot_L1_3").xpos - data.body("left foot").xpos
    np.testing.assert_allclose(toe, [0.14, 0.04, -0.05], atol=0.01)

    shutil.rmtree("dae")
    scene = LeggedScene(imported.robot, Physics(contacts="all", weld_below=0))
    assert scene.model.nmesh == 2  # the feet's hulls
    assert dress(scene, scene.model.nq).nmesh == model.nmesh == 2 + 13


def test_a_fine_mesh_is_made_coarse_and_keeps_its_shape():
    x, y = np.meshgrid(*[np.linspace(-0.1, 0.1, 150)] * 2)
    points = np.stack([x, y, 5 * x * y], axis=-1)
    faces = np.zeros(
        (2, 149, 149), [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("rest", "<u2")]
    )
    faces["corners"][0] = np.stack([points[:-1, :-1], points[1:, :-1], points[1:, 1:]], axis=2)
    faces["corners"][1] = np.stack([points[:-1, :-1], points[1:, 1:], points[:-1, 1:]], axis=2)
    write("shell.stl", "").write_bytes(
        bytes(80) + np.uint32(faces.size).tobytes() + faces.tobytes()
    )
    model, data = standing(import_text(makers.dog().replace("shell.obj", "shell.stl")))
    mesh = model.mesh_facenum.argmax()
    geom = data.geom(model.geom_dataid.tolist().index(mesh))
    x, y, z = (geom.xpos - data.xpos[1] + mesh_arrays(model, mesh)[0] @ geom.xmat.reshape(3, 3).T).T
    assert 5_000 < model.nmeshface <= 30_000 < faces.size
    np.testing.assert_allclose(z, 5 * x * y, atol=1e-3)


def test_feet_that_are_paired_with_a_scenes_floor_collide_without_that_scene():
    text = makers.walker().replace('mass="0.2"', 'mass="0.2" contype="0" conaffinity="0" name="?"')
    text = text.replace('"?"', '"l"', 1).replace('"?"', '"r"')
    pairs = '<contact><pair geom1="l" geom2="ground"/><pair geom1="r" geom2="ground"/></contact>'
    assert stands(import_text(text.replace("</mujoco>", f"{pairs}</mujoco>")))


def damaged(text, seed):
    """With one or two attributes changed or gone, or elements gone or doubled."""
    rng = random.Random(seed)
    root = ET.fromstring(text)
    values = ("", "0", "-1", "nan", "1e30", "0 0 0", "1 2", "x", "ball", "slide", "fixed", "trunk")
    for _ in range(rng.randint(1, 2)):
        parent, child = rng.choice([(x, child) for x in root.iter() for child in x])
        key = rng.choice(sorted(child.attrib) or ["name"])
        match rng.randrange(6):
            case 0:
                parent.remove(child)
            case 1:
                parent.append(child)
            case 2:
                child.attrib.pop(key, None)
            case _:
                child.set(key, rng.choice(values))
    return ET.tostring(root, encoding="unicode")


@pytest.mark.parametrize(
    "text", [makers.quadruped(wheels=True), makers.rod_walker()], ids=["urdf", "mjcf"]
)
def test_a_damaged_file_ends_in_a_sound_robot_or_an_input_error(text):
    for seed in range(10):
        with contextlib.suppress(InputError):
            imported = import_text(damaged(text, seed))
            numbers = [
                x for x in dataclasses.astuple(imported.robot) if np.asarray(x).dtype == float
            ]
            assert np.isfinite(np.hstack(numbers)).all(), seed
