"""api.txt lists what the manual shows. A line that changes or goes needs a step in CHANGELOG.md.

To write it again: python -m tests.test_api
"""

import contextlib
import dataclasses
import importlib
import inspect
import io
import pkgutil
import re
import typing

import jaxrl_loco
import jaxrl_loco.tasks
from jaxrl_loco.config.schema import CLASSES, FUNCTIONS
from tests.small import ROOT

PINNED = ROOT / "tests/api.txt"
COMMANDS = (
    "train", "evaluate", "play", "export", "record", "import_robot", "identify",
    "run_robot", "rehearse", "sweep", "compare", "retarget",
)  # fmt: skip
METHODS = (
    "Controller.initial_state", "Controller.step", "Logger.report", "Logger.close",
    "Playback.save_html", "Playback.save_video",
    "APPO.like", "Distillation.like", "PPO.like", "SAC.like", "TD3.like",
    "InteractiveEnv.__init__", "InteractiveEnv.reset", "InteractiveEnv.step",
    "BatchEnv.reset", "BatchEnv.step", "BatchEnv.signals",
    "Trainer.__init__", "Trainer.init", "Trainer.step", "Trainer.policy",
    "Policy.initial_state", "Policy.__call__", "Policy.act",
    "Senses.joints", "Senses.part", "Senses.sensor",
    "Situation.contact_force", "Situation.body_poses", "Situation.body_spins",
    "Situation.cast", "SignalSender.send",
    "Task.make_env", "Task.evaluation", "Env.reset", "Env.step", "Engine.__call__",
    "Env.draw_params", "Env.examples", "Evaluation.__init__", "Evaluation.measure",
    "StepRecord.within", "StepRecord.standing", "StepRecord.falls",
    "RobotTask.with_own_entries", "RobotTask.with_entries",
    "RobotTask.for_evaluation", "RobotTask.measure",
    "Algorithm.learner", "Algorithm.complete", "Algorithm.decayed_rate", "OnPolicy.run_epochs",
    "Learner.new_agent", "Learner.init", "Learner.explore", "Learner.update",
    "PPOLearner.surrogate", "PPOLearner.loss", "PPOLearner.batch",
    "SACLearner.improve_actor", "SACLearner.improve_critics",
    "TD3Learner.improve_actor", "TD3Learner.improve_critics",
    "Adam.__init__", "Adam.init", "Adam.step", "Critic.__init__", "Critic.init", "Critic.__call__",
)  # fmt: skip


def parameters(name, function, with_defaults=True):
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        is_positional = parameter.kind is parameter.POSITIONAL_OR_KEYWORD
        line = f"{name}({parameter.name})" + (f" at {place}" if is_positional else "")
        if parameter.default is parameter.empty:
            yield f"{line} required" if parameter.kind is not parameter.VAR_KEYWORD else line
        else:
            default = re.sub(r" at 0x\w+", "", repr(parameter.default))
            yield f"{line} = {default}" if with_defaults else line


def choices(hint):
    if typing.get_origin(hint) is typing.Literal:
        return list(typing.get_args(hint))
    return [choice for inner in typing.get_args(hint) for choice in choices(inner)]


def members(name, thing):
    if thing in CLASSES.values():
        yield from parameters(name, thing, with_defaults=False)
        for field in dataclasses.fields(thing):
            yield from (f"{name}({field.name}) may be {x}" for x in choices(field.type))
    elif choices(thing):
        yield from (f"{name} may be {x}" for x in choices(thing))
    elif dataclasses.is_dataclass(thing):
        yield from (
            f"{name}.{field.name}" for field in dataclasses.fields(thing) if field.name[0] != "_"
        )
        yield from (f"{name}.{x}" for x, y in vars(thing).items() if isinstance(y, property))
    elif inspect.isclass(thing):
        if issubclass(thing, BaseException):
            yield f"{name} is a {thing.__base__.__name__}"
        attributes = re.findall(r"^ {8}(\w[\w, ]*): ", thing.__doc__ or "", re.M)
        yield from (f"{name}.{x}" for names in attributes for x in names.split(", "))
    else:
        yield from parameters(name, thing)


def flags(command):
    with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.suppress(SystemExit):
        importlib.import_module(f"jaxrl_loco.{command}").main(["--help"])
    return re.findall(r"^  (--\w+)", printed.getvalue(), re.M)


def surface():
    for module in pkgutil.iter_modules(jaxrl_loco.tasks.__path__, "jaxrl_loco.tasks."):
        importlib.import_module(module.name)
    for name in jaxrl_loco.__all__:
        yield name
        yield from members(name, getattr(jaxrl_loco, name))
    for method in METHODS:
        owner, name = method.split(".")
        yield from parameters(method, getattr(getattr(jaxrl_loco, owner), name))
    for name, term in FUNCTIONS.items():
        yield from parameters(f"tasks.{name}", term)
    for command in COMMANDS:
        yield from (f"{command} {flag}" for flag in flags(command))
    yield from (f"train --config={path.stem}" for path in ROOT.glob("configs/*.py"))


def test_nothing_public_has_changed_or_gone():
    assert not set(PINNED.read_text().splitlines()) - set(surface())


def test_nothing_has_become_public_by_accident():
    assert not set(surface()) - set(PINNED.read_text().splitlines())


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in sorted(set(surface()))))
