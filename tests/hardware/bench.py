"""A clock and a network that a test controls, and a controller that needs no training."""

import collections
import dataclasses
import json
import re
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

from jaxrl_loco.hardware.control.timing import Clock
from jaxrl_loco.hardware.driving import Options, drive
from jaxrl_loco.hardware.rehearsal.events import parse_script
from jaxrl_loco.hardware.rehearsal.rehearsal import Rehearsal
from jaxrl_loco.hardware.unitree import cdr
from jaxrl_loco.hardware.unitree.exports import open_export
from jaxrl_loco.hardware.unitree.kinematics import real_frames
from jaxrl_loco.hardware.unitree.messages import crc, typename
from jaxrl_loco.hardware.unitree.models import MODELS, STATE_TOPIC, find_model
from jaxrl_loco.hardware.unitree.robot import UnitreeRobot
from jaxrl_loco.pretrained import locate_export
from jaxrl_loco.robots.g1 import g1
from jaxrl_loco.robots.go2 import go2
from jaxrl_loco.tasks.conditions import find_course


class SteppedClock(Clock):
    """Time passes only in sleep, which calls `step` once a `period`."""

    def __init__(self, step=lambda: None, period=0.005):
        self.time = 0.0
        self.step = step
        self._period = period
        self._steps = 0

    def now(self):
        return self.time

    def sleep(self, seconds):
        self.time += max(seconds, 0)
        while (self._steps + 1) * self._period <= self.time + 1e-9:
            self._steps += 1
            self.step()


class MemoryBus:
    """As a `Bus`, within one thread. `edit[topic]` may change each message on its way."""

    name = "memory"

    def __init__(self, is_loopback=True):
        self.is_loopback = is_loopback
        self.edit = {}
        self.sent = collections.Counter()
        self._queues = collections.defaultdict(list)
        self._types = collections.defaultdict(set)

    def reader(self, topic, dtype, depth=1):
        queue = collections.deque(maxlen=depth)
        self._queues[topic, typename(dtype)].append(queue)

        class Reader:
            def take(_):
                return [cdr.decode(queue.popleft(), dtype) for _ in range(len(queue))]

        return Reader()

    def writer(self, topic, dtype):
        queues = self._queues[topic, typename(dtype)]
        self._types[topic].add(typename(dtype))

        class Writer:
            def write(_, message):
                self.sent[topic] += 1
                self.edit.get(topic, lambda message: None)(message)
                for queue in queues:
                    queue.append(cdr.encode(message))

            def has_readers(_):
                return bool(queues)

        return Writer()

    def discover(self):
        pass

    def types_on(self, topic):
        return self._types[topic]


class Stage:
    """A rehearsal, and run_robot's side of it, in simulated time."""

    def __init__(
        self,
        name,
        script="",
        hangs=False,
        is_loopback=True,
        stands=False,
        machine=None,
        course=None,
    ):
        self.model = find_model(name, machine)
        self.bus = MemoryBus(is_loopback)
        ground = course and find_course(course)
        self.rehearsal = Rehearsal(
            self.bus, self.model, parse_script(script), hangs, stands, ground
        )
        self.firmware = self.rehearsal.firmware
        self.clock = SteppedClock(self.rehearsal.step)

    def connect(self):
        return UnitreeRobot(self.bus, self.model, self.clock)

    def drive(self, export=None, **options):
        path = locate_export(export or write_export("export", self.model.name))
        options = Options(**{"release": True} | options)
        drive(self.connect(), open_export(path, self.model), options, self.clock)

    def edit_states(self, edit):
        def with_crc(state):
            edit(state)
            state["crc"] = crc(state)

        self.bus.edit[STATE_TOPIC] = with_crc


def statuses(printed):
    """The height and the forward speed in each second of a rehearsal."""
    return np.array(re.findall(r"height (\S+) m  forward (\S+)", printed), float).T


def write_export(folder, name, signals="", without=(), hand=(), **changes):
    """An open-loop gait, whose strides grow with the forward command. Its joints are reversed.

    It lacks the joints in `without`, and has those in `hand` besides.
    """
    robot = go2() if name == "go2" else g1()
    kept = [index for index, x in enumerate(robot.joint_names) if x not in without]
    joints = len(kept) + len(hand)

    def arranged(vector):
        return ([vector[index] for index in kept] + [vector[-1]] * len(hand))[::-1]

    is_thigh = ["thigh" in x or "hip_pitch" in x for x in robot.joint_names]
    vectors = {
        "home": robot.home,
        "lift": 1.3 * np.array(robot.lift),
        "stride": 0.5 * np.array(is_thigh),
        "offsets": 2 * np.pi * np.take(robot.gait_offsets, robot.joint_feet),
    }
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 17]>
        gait (float[1, 3] gyro, float[1, 3] command, float[1, 1] state {signals})
            => (float[1, {joints}] joint_targets, float[1, 1] next_state)
            <float[1] turn = {{0.314}}, int64[1] first = {{0}}> {{
            next_state = Add(state, turn)
            phase = Add(state, offsets)
            forward = Gather<axis = 1>(command, first)
            sine = Sin(phase)
            swing = Relu(sine)
            cosine = Cos(phase)
            up = Mul(swing, lift)
            along = Mul(cosine, stride)
            step = Add(up, along)
            scaled = Mul(step, forward)
            joint_targets = Add(scaled, home)
        }}""")
    for key, vector in vectors.items():
        model.graph.initializer.append(
            onnx.numpy_helper.from_array(np.float32(arranged(vector)), key)
        )
    per_joint = {
        "kp": robot.per_joint(robot.kp).tolist(),
        "kd": robot.per_joint(robot.kd).tolist(),
        "start_pose": robot.home,
        "damping_kd": [8.0] * len(robot.home),
        "joint_limits": list(MODELS[name].joint_limits.values()),
    }
    present = {x: limits for x, limits in MODELS[name].joint_limits.items() if x not in without}
    facts = {key: arranged(x) for key, x in per_joint.items()} | {
        "joint_frames": real_frames(dataclasses.replace(MODELS[name], joint_limits=present)),
        "joint_names": [*(robot.joint_names[index] for index in kept), *hand][::-1],
        "control_dt": 0.02,
        "memory_size": 0,
        "command_range": [[-0.6, -0.4, -0.8], [1.0, 0.4, 0.8]],
        "jaxrl_loco": {"robot": {"model": name}, "task": {}},
    }
    stored = {key: json.dumps(x) for key, x in (facts | changes).items() if x is not None}
    onnx.helper.set_model_props(model, stored)
    Path(folder).mkdir()
    onnx.save(model, Path(folder, "controller.onnx"))
    return Path(folder)
