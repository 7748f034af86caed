"""A controller's `Program` as C99 that needs only libm. Users' text is only ever in strings."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from importlib import resources
from string import Template
from typing import Any

import numpy as np

from jaxrl_loco.controller.export.program import (
    FUNCTIONS,
    Block,
    Instruction,
    Lookup,
    Map,
    Operand,
    Product,
    Program,
    Reduce,
    Take,
)
from jaxrl_loco.errors import InputError

PREFIX = "controller"  # of the templates' C names
_READ_BY_THE_LOOP = ("gyro", "gravity", "joint_pos", "joint_vel", "command")


def require_prefix(prefix: str) -> None:
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", prefix):
        raise InputError(
            f"The prefix {prefix!r} cannot start a name in C. Give a letter, and then letters, "
            "digits or underscores."
        )


def template(name: str, prefix: str = PREFIX) -> str:
    text = (resources.files(__package__) / "templates" / name).read_text(encoding="utf-8")
    renamed = {f"{PREFIX}_": f"{prefix}_", f"{PREFIX.upper()}_": f"{prefix.upper()}_"}
    return re.sub("|".join(renamed), lambda match: renamed[match[0]], text)


def to_c(program: Program, facts: Mapping[str, Any], name: str, prefix: str) -> dict[str, str]:
    """The text of `controller.h` and of `controller.c`. `facts` are the ONNX file's metadata."""
    signals = {key: block for key, block in program.inputs.items() if key != "state"}
    output = next(iter(program.outputs))
    fields = _function(program) | {
        "name": _string(name),
        "output": output,
        "outputs": program.outputs[output].size,
        "network_memory": facts["memory_size"],
        "state_size": program.inputs["state"].size,
        "memory": program.scratch_size,
        "stack_bytes": 4 * program.scratch_size,
        "signals": "\n".join(f"    float {key}[{block.size}];" for key, block in signals.items()),
        "has": "\n".join(f"#define {prefix.upper()}_HAS_{key.upper()}" for key in signals),
    }
    parts = {"robot.h": "", "robot.c": ""}
    if output == "joint_targets":
        robot = _robot(facts) | {"others": len(signals.keys() - _READ_BY_THE_LOOP)}
        parts = {file: Template(template(file, prefix)).substitute(robot) for file in parts}
    return {
        file: Template(template(file, prefix)).substitute(fields, robot=parts[f"robot{file[-2:]}"])
        for file in ("controller.h", "controller.c")
    }


def _function(program: Program) -> dict[str, object]:
    """The step's statements and tables. The inputs come first in its memory."""
    writer = _Writer()
    inputs = [
        f"memcpy(m + {block.start}, {'' if key == 'state' else 'signals->'}{key}, {_bytes(block)});"
        for key, block in program.inputs.items()
    ]
    body: list[str] = []
    for instruction in program.instructions:
        if instruction.result.size:  # C has no empty tables.
            body += writer.translate(instruction)
    body += [
        f"memcpy({key.removeprefix('next_')}, m + {block.start}, {_bytes(block)});"
        for key, block in program.outputs.items()
    ]
    return {
        "inputs": textwrap.indent("\n".join(inputs), "    "),
        "input_size": sum(block.size for block in program.inputs.values()),
        "body": textwrap.indent("\n".join(body), "    "),
        "constants": "\n".join(
            f"static const {k} {name}[] = {x};" for (k, x), name in writer.tables.items()
        ),
    }


def _robot(facts: Mapping[str, Any]) -> dict[str, object]:
    names = ("kp", "kd", "home", "start_pose", "damping_kd", "imu_quat")
    vectors = {key: facts[key] for key in names}
    vectors["joint_low"], vectors["joint_high"] = np.transpose(facts["joint_limits"])
    unlimited = [-np.inf] * 3, [np.inf] * 3
    vectors["command_low"], vectors["command_high"] = facts["command_range"] or unlimited
    return {key: _braces(map(_float, vector)) for key, vector in vectors.items()} | {
        "joint_names": ",\n    ".join(map(_string, facts["joint_names"])),
        "is_wheel": _braces(str(int(name in facts["wheels"])) for name in facts["joint_names"]),
        "most_cornering": _float(facts.get("most_cornering") or np.inf),
        "dt": repr(facts["control_dt"]),
    }


class _Writer:
    def __init__(self) -> None:
        self.tables: dict[tuple[str, str], str] = {}  # names, by type and contents

    def translate(self, instruction: Instruction) -> Iterator[str]:
        result = instruction.result
        each = f"for (int i = 0; i < {result.size}; i++)"
        element = self._at(result, "i")
        match instruction:
            case Map(_, function, operands):
                arguments = [self._at(operand, "i") for operand in operands]
                yield f"{each} {element} = {FUNCTIONS[function].c.format(*arguments)};"
            case Take(_, addresses):
                yield f"{each} {element} = m[{self._table('int', map(str, addresses))}[i]];"
            case Lookup(_, table, indices):
                yield f"{each} {element} = {self._at(table, '(int)' + self._at(indices, 'i'))};"
            case Reduce(_, function, matrix):
                columns = matrix.size // result.size
                entry = self._at(matrix, f"i * {columns} + k")
                fold = FUNCTIONS[function].c.format(element, entry)
                yield f"{each} for (int k = 0; k < {columns}; k++)"
                yield f"    {element} = k == 0 ? {entry} : ({fold});"
            case Product(_, left, right, (b, m, k, n)):
                # In this order the inner loop vectorises without any reordering of sums.
                factor = self._at(left, f"i * {k} + k")
                row = self._at(right, f"(i / {m} * {k} + k) * {n} + j")
                yield f"for (int i = 0; i < {b * m}; i++) {{"
                yield f"    float sum[{n}] = {{0}};"
                yield f"    for (int k = 0; k < {k}; k++) for (int j = 0; j < {n}; j++)"
                yield f"        sum[j] += {factor} * {row};"
                yield f"    memcpy(m + {result.start} + i * {n}, sum, sizeof sum);"
                yield "}"

    def _at(self, operand: Operand, index: str) -> str:
        if isinstance(operand, Block):
            return f"m[{operand.start} + {index}]" if operand.size > 1 else f"m[{operand.start}]"
        if operand.size == 1:
            return f"({_float(operand[0])})"
        return f"{self._table('float', map(_float, operand))}[{index}]"

    def _table(self, kind: str, values: Iterable[str]) -> str:
        return self.tables.setdefault((kind, _braces(values)), f"table_{len(self.tables)}")


def _bytes(block: Block) -> str:
    return f"{block.size} * sizeof(float)"


def _braces(values: Iterable[str]) -> str:
    items = list(values)
    rows = (", ".join(items[start : start + 6]) for start in range(0, len(items), 6))
    return "{\n    " + ",\n    ".join(rows) + "\n}"


def _float(value: float) -> str:
    text = str(np.float32(value))  # The shortest that reads back as the same bits.
    return {"inf": "INFINITY", "-inf": "-INFINITY", "nan": "NAN"}.get(text, f"{text}f")


def _string(text: str) -> str:
    content = text.encode(errors="backslashreplace")
    escaped = re.sub(rb"[^\w .-]", lambda match: b"\\%03o" % match[0][0], content)
    return f'"{escaped.decode()}"'
