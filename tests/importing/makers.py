"""Robots' files, with the faults that makers' files have."""

import itertools

import numpy as np


def link(name, mass=0.0, centre=(0, 0, 0), shapes=""):
    moment = 2e-3 * mass
    inertial = (
        f'<inertial><origin xyz="{vector(centre)}"/><mass value="{mass}"/><inertia ixx="{moment}" '
        f'iyy="{moment}" izz="{moment}" ixy="0" ixz="0" iyz="0"/></inertial>'
    )
    visual = '<visual><geometry><mesh filename="package://bug/dae/part.dae"/></geometry></visual>'
    return f'<link name="{name}">{inertial if mass else ""}{visual}{shapes}</link>\n'


def shape(geometry, place=(0, 0, 0)):
    return (
        f'<collision><origin xyz="{vector(place)}"/><geometry><{geometry}/></geometry></collision>'
    )


def joint(parent, child, place, axis=None, limits=(-2, 2), effort=12):
    hinge = axis and (
        f'<axis xyz="{vector(axis)}"/>'
        f'<limit lower="{limits[0]}" upper="{limits[1]}" effort="{effort}" velocity="20"/>'
    )
    return (
        f'<joint name="{child}_joint" type="{"revolute" if axis else "fixed"}">'
        f'<origin xyz="{vector(place)}"/>'
        f'<parent link="{parent}"/><child link="{child}"/>{hinge or ""}</joint>\n'
    )


def vector(values):
    return " ".join(f"{value:g}" for value in values)


def hexapod():
    """6.7 kg. At zero its legs stick straight out, and its root link is only a frame."""
    text = link("root") + link("thorax", 4, shapes=shape('box size="0.5 0.16 0.06"'))
    text += joint("root", "thorax", (0, 0, 0))
    for (side, y), (row, x) in itertools.product(
        {"l": 1, "r": -1}.items(), enumerate((0.22, 0, -0.22))
    ):
        coxa, femur, tibia, toe = (
            f"{side}{row}_{part}" for part in ("coxa", "femur", "tibia", "toe")
        )
        text += link(coxa, 0.15) + joint("thorax", coxa, (x, 0.09 * y, 0), (0, 0, 1), (-0.9, 0.9))
        text += link(femur, 0.2, (0, 0.06 * y, 0)) + joint(coxa, femur, (0, 0.04 * y, 0), (y, 0, 0))
        text += link(tibia, 0.1, (0, 0.09 * y, 0))
        text += joint(femur, tibia, (0, 0.14 * y, 0), (y, 0, 0), (-2.6, 2.6))
        text += link(toe, shapes=shape('sphere radius="0.015"')) + joint(
            tibia, toe, (0, 0.22 * y, 0)
        )
    return f'<?xml version="1.0"?>\n<robot name="bug">\n{text}</robot>\n'


def biped():
    """19 kg, with arms, and with feet that are meshes in a ROS package."""
    text = link("pelvis", 8, (0, 0, 0.1), shape('box size="0.15 0.25 0.3"', (0, 0, 0.1)))
    for side, y in (("left", 1), ("right", -1)):
        hip, thigh, shin, foot, arm, hand = (
            f"{side} {p}" for p in ("hip", "thigh", "shin", "foot", "arm", "hand")
        )
        text += link(hip) + joint("pelvis", hip, (0, 0.1 * y, -0.1), (1, 0, 0), (-0.5, 0.5), 60)
        text += link(thigh, 2, (0, 0, -0.15)) + joint(hip, thigh, (0, 0, 0), (0, 1, 0), effort=60)
        text += link(shin, 1.5, (0, 0, -0.15)) + joint(
            thigh, shin, (0, 0, -0.3), (0, 1, 0), (0, 2), 80
        )
        text += link(foot, 0.5, shapes=shape('mesh filename="package://biped/meshes/foot.stl"'))
        text += joint(shin, foot, (0, 0, -0.3), (0, 1, 0), (-1, 1), 20)
        text += link(arm, 1, (0, 0, -0.1)) + joint("pelvis", arm, (0, 0.2 * y, 0.25), (0, 1, 0))
        text += link(hand, 0.5, (0, 0, -0.1), shape('sphere radius="0.03"', (0, 0, -0.2)))
        text += joint(arm, hand, (0, 0, -0.25), (0, 1, 0))
    return f'<robot name="biped">\n{text}</robot>\n'


def foot_mesh():
    """A text STL of a box from -0.06 to 0.14 along x, 0.08 wide, and down to -0.05."""
    corners = np.array(list(itertools.product((-0.06, 0.14), (-0.04, 0.04), (-0.05, 0))))
    facets = (
        "facet normal 0 0 0\nouter loop\n"
        + "".join(f"vertex {vector(c)}\n" for c in three)
        + "endloop\nendfacet\n"
        for three in itertools.combinations(corners, 3)
    )
    return f"solid foot\n{''.join(facets)}endsolid\n"


def dog():
    """MJCF in degrees, with geared torque motors, capsules for feet, a tail, and a fixed base."""
    legs = motors = ""
    for name, x, y in (("a", 0.2, 0.1), ("b", 0.2, -0.1), ("c", -0.2, 0.1), ("d", -0.2, -0.1)):
        legs += f"""
      <body name="{name}" pos="{x} {y} 0">
        <joint name="{name}1" axis="1 0 0" range="-40 40"/><joint name="{name}2" axis="0 1 0"/>
        <geom fromto="0 0 0 0 0 -0.2"/>
        <body pos="0 0 -0.2">
          <joint name="{name}3" axis="0 -1 0" range="20 150"/><geom fromto="0 0 0 0 0 -0.2"/>
        </body>
      </body>"""
        motors += "".join(
            f'<motor joint="{name}{i}" gear="10" ctrlrange="-2 2"/>' for i in (1, 2, 3)
        )
    return f"""<mujoco>
  <default><geom type="capsule" size="0.02"/><joint damping="1"/></default>
  <asset><mesh file="shell.obj"/><texture name="fur" type="2d" file="fur.png"/></asset>
  <worldbody>
    <geom type="plane" size="1 1 1"/>
    <body name="trunk" pos="0 0 1">
      <geom type="box" size="0.25 0.08 0.04"/>
      <geom type="mesh" mesh="shell" contype="0" conaffinity="0" density="0"/>{legs}
      <body pos="-0.25 0 0"><joint name="tail" axis="0 1 0"/><geom fromto="0 0 0 -0.1 0 0"/></body>
    </body>
  </worldbody>
  <actuator>{motors}<motor joint="tail"/></actuator>
</mujoco>
"""
