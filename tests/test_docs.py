"""The manual's examples work, its links lead somewhere, and its reference is current.

To write the reference again: python -m tests.test_docs
"""

import ctypes.util
import dataclasses
import importlib
import inspect
import pkgutil
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import jaxrl_loco
import jaxrl_loco.tasks
from jaxrl_loco import fit, load_config, load_controller, override, resume
from jaxrl_loco.command_line import exit_status
from jaxrl_loco.config.schema import CLASSES, FUNCTIONS, children
from jaxrl_loco.runs.config import resolve
from jaxrl_loco.training.building import Trainer
from tests.importing import makers
from tests.small import ROOT
from tests.test_api import choices

HAS_OSMESA = ctypes.util.find_library("OSMesa")
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
CONFIGS = {
    f"{page.stem} {index}": block
    for page in PAGES
    for index, block in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.S))
    if "def get_config" in block
}
# Appended to each command, and applied to each run that the manual trains.
SMALLER = {
    "evaluate": ["--episodes=1", "--conditions=nominal"],
    "play": ["--seconds=0.2"],
    "record": ["--steps=20"],
}
USUAL_PAGES = ("README", "exporting", "extending", "functional", "library")
ONE_ITERATION = {"total_steps": 1, "num_envs": 12}


def examples(page):
    """Its commands, as lists, and its programs, as text. test_hosts.py runs several hosts."""
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.S):
        if language == "python" and "def get_config" not in block:
            yield block
        for line in block.replace("\\\n", "").splitlines():
            if line.startswith("python -m jaxrl_loco.") and "--hosts" not in line:
                yield shlex.split(re.sub(r"\[--.*?\]", "", line).replace("=RUN", "=latest"))[2:]


# The reference's chapters, each with its introduction and its classes. Subclasses follow their
# parent, with those in FIRST before the others.
CHAPTERS = {
    "Robot, physics and networks": ("", ["Robot", "Physics", "Networks"]),
    "Algorithms": ("", ["Algorithm"]),
    "Robot tasks": ("Every task is a `Task`, which has no settings of its own.", ["RobotTask"]),
    "Parts of a task": (
        "",
        [
            "Randomisation",
            "Commands",
            "GaitParts",
            "Terrain",
            "HeightScan",
            "RangeSensor",
            "Clip",
            "Ball",
        ],
    ),
    "Terms": ("[Extending](extending.md) shows how to write each.", ["ObservationGroup", "Term"]),
    "External environments": ("", ["Outside"]),
}
# Private base classes, by the heading over the settings that their subclasses share.
FAMILIES = {
    "OffPolicy": "Off-policy algorithms",
    "RangeSensor": "Range sensors",
    "Term": "Every term",
    "Outside": "Every adapter",
}
FIRST = ("PPO", "Joystick", "Tracking")
NOTES = {
    "Randomisation": "Sampling is uniform. A noise, bias, offset or speed of x means -x to x.",
    "Terrain": "Sizes are those of the top level, and lower levels scale them down evenly.",
    "HeightScan": "Each value is the base's height above a point, ordered by `ahead`, then `left`.",
    "GaitParts": "Each names one of `task.command_parts`.",
}
PUBLIC = {
    name: CLASSES[name]
    for name in sorted(jaxrl_loco.__all__)
    if getattr(jaxrl_loco, name) in CLASSES.values() and name != "Task"
}


def reference():
    """Each setting is listed once, under the first class that has it."""
    lines = [
        "# Every setting",
        "",
        "A class that extends another lists only its new settings and changed defaults.",
        "`python -m tests.test_docs` generates this page.",
        "",
        ", ".join(link(title) for title in ["Config", *CHAPTERS]) + ".",
        "",
        "## Config",
        *table(rows_of("Config").values()),
    ]
    for title, (introduction, names) in CHAPTERS.items():
        lines += ["", f"## {title}", *paragraph(introduction)]
        for name in names:
            lines += sections(name)
    return "\n".join(lines) + "\n"


def sections(name):
    """A class's section, and then those of its subclasses."""
    parent = parent_of(name)
    subclasses = [x for x in dict.fromkeys([*FIRST, *PUBLIC, *FAMILIES]) if parent_of(x) == name]
    inherited = rows_of(parent) if parent else {}
    own = [row for key, row in rows_of(name).items() if row != inherited.get(key)]
    if parent in FAMILIES and not own:
        return []

    notes = [NOTES.get(name)]
    if name in FAMILIES:
        notes.append(f"Shared by {', '.join(f'`{x}`' for x in subclasses)}.")
    if parent in PUBLIC:
        notes.append(f"Extends {link(parent)}.")
    elif parent and parent != "Term":
        notes.append(f"Also has the [shared settings](#{slug(FAMILIES[parent])}).")

    heading = f"### {FAMILIES.get(name, name)}"
    lines = ["", heading, *paragraph(" ".join(filter(None, notes))), *table(own)]
    return lines + [line for x in subclasses for line in sections(x)]


def lineage(name):
    """The class's name and its ancestors', nearest first."""
    ancestries = ([x.__name__ for x in cls.__mro__] for cls in PUBLIC.values())
    return next(names[names.index(name) :] for names in ancestries if name in names)


def parent_of(name):
    return next((x for x in lineage(name)[1:] if x in PUBLIC or x in FAMILIES), None)


def rows_of(name):
    """The cells of each setting. A family's are those that all of its members have."""
    if name in FAMILIES:
        first, *others = (rows_of(x) for x in PUBLIC if parent_of(x) == name)
        return {key: row for key, row in first.items() if all(x.get(key) == row for x in others)}
    return {
        x.name: (f"`{x.name}`", default_of(x), allowed(x), x.metadata["meaning"])
        for x in dataclasses.fields(PUBLIC[name])
    }


def table(rows):
    """Without the column of allowed values, if that would be empty."""
    if not rows:
        return []
    header = ("setting", "default", "allowed", "meaning")
    columns = [column for column in zip(header, *rows, strict=True) if any(column[1:])]
    first, *rest = (f"| {' | '.join(cells)} |" for cells in zip(*columns, strict=True))
    return ["", first, "|---" * len(columns) + "|", *rest]


def paragraph(text):
    return ["", text] if text else []


def link(heading):
    return f"[{heading}](#{slug(heading)})"


def slug(heading):
    return re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")


def allowed(field):
    signs = {"above": ">", "at_least": "≥", "at_most": "≤"}
    rules = {sign: field.metadata[rule] for rule, sign in signs.items()}
    bounds = {sign: f"{bound:,.10g}" for sign, bound in rules.items() if bound is not None}
    if set(bounds) == {"≥", "≤"}:
        limits = [" to ".join(bounds.values())]
    else:
        limits = [f"{sign} {bound}" for sign, bound in bounds.items()]
    return ", ".join(limits + [f"`{choice}`" for choice in choices(field.type)])


def default_of(field):
    if field.default_factory is dataclasses.MISSING:
        return "required"
    value = field.default_factory()
    if isinstance(value, dict):
        return ", ".join(f"`{key}`" for key in value) or "none"
    if children(value):
        return link(type(value).__name__)
    if isinstance(value, tuple) and len(value) > 12:
        return f"{len(value)} values, from {value[0]} to {value[-1]}"
    return f"`{value!r}`"


def test_the_reference_is_that_of_the_dataclasses():
    assert (ROOT / "docs/reference.md").read_text() == reference()


def test_the_reference_has_every_class_and_setting():
    page = reference()
    for name, cls in PUBLIC.items():
        assert f"# {name}\n" in page or f"`{name}`" in page, name
        for field in dataclasses.fields(cls):
            assert f"| `{field.name}` | {default_of(field)} |" in page, (name, field.name)


def rows_of_terms(heading):
    """The cells after the first, by each name in the first, of the tables under a heading."""
    page = (ROOT / "docs/terms.md").read_text()
    section = page.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    rows = [line.split("|")[1:] for line in section.splitlines() if line.startswith("| `")]
    return {name: cells for first, *cells in rows for name in re.findall(r"`(\w+)", first)}


def readings(view):
    names = {*vars(view), *inspect.get_annotations(view)} - {"replace"}
    return {name for name in names if not name.startswith("_")}


def test_the_page_of_terms_has_every_reading():
    assert set(rows_of_terms("Senses")) == readings(jaxrl_loco.Senses)
    rows = rows_of_terms("Situation")
    for name in ("Bodies", "Reference", "FreeBody", "Motors", "HeldBall"):
        fields = {field.name for field in dataclasses.fields(getattr(jaxrl_loco, name))}
        assert set(re.findall(r"`(\w+)`", rows.pop(name)[0])) == fields
    assert set(rows) == readings(jaxrl_loco.Situation)


def test_the_page_of_terms_has_every_built_in_term_with_its_parameters():
    for module in pkgutil.iter_modules(jaxrl_loco.tasks.__path__, "jaxrl_loco.tasks."):
        importlib.import_module(module.name)

    expected = {}
    for path, function in FUNCTIONS.items():
        table, name = path.split(".")
        _, *parameters = inspect.signature(function).parameters.values()
        expected.setdefault(table, {})[name] = [
            x.name if x.default is x.empty else f"{x.name}={x.default!r}".replace("'", '"')
            for x in parameters
            if x.name not in ("state", "key", "drawn", "action")
        ]
    for table, terms in expected.items():
        rows = rows_of_terms(table.capitalize())
        assert {name: re.findall("`(.*?)`", cells[0]) for name, cells in rows.items()} == terms


@pytest.mark.parametrize("name", CONFIGS)
def test_a_config_in_the_manual_builds_its_task_and_networks(name):
    Path("example.py").write_text(CONFIGS[name])
    trainer = Trainer(resolve(jaxrl_loco.load_config("example.py")))
    assert trainer.config.name == "example"
    if trainer.config.networks.symmetric:
        trainer.env.check_mirrors()


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(x, id=x.stem, marks=[pytest.mark.exhaustive] * (x.stem not in USUAL_PAGES))
        for x in PAGES
        if any(examples(x))
    ],
)
def test_a_pages_commands_and_programs_run_in_order_at_a_small_size(page, monkeypatch, capsys):
    def small_fit(config, **options):
        return fit(override(config, ONE_ITERATION), **options)

    def short_resume(run, overrides, **options):
        return resume(run, overrides | {"total_steps": 200}, **options)

    monkeypatch.setattr(jaxrl_loco, "fit", small_fit)
    monkeypatch.setattr(jaxrl_loco, "resume", short_resume)
    monkeypatch.setattr("jaxrl_loco.viewing.window.has_display", lambda: False)
    Path("my_robot.urdf").write_text(makers.hexapod())
    np.savetxt("dance.csv", [[0, 0, 0.78, 0, 0, 0, 1, *jaxrl_loco.g1().home]] * 500, delimiter=",")

    # What a page's snippets take for granted.
    scope = {"jaxrl_loco": jaxrl_loco}
    if page.stem in ("README", "algorithms", "evaluating", "exporting", "networks"):
        controller = load_controller(small_fit(load_config("appo_go1")))
        signals = {name: np.zeros(size) for name, size in controller.signal_sizes.items()}
        scope |= {"controller": controller, "state": controller.initial_state(), "signals": signals}

    for example in examples(page):
        if isinstance(example, str):
            exec(example, scope)
            continue
        module, *flags = example
        flags = [flag for flag in flags if HAS_OSMESA or not flag.startswith("--video")]
        flags += SMALLER.get(module.rpartition(".")[2], [])
        status = exit_status(importlib.import_module(module).main, flags)
        assert status == 0, (example, capsys.readouterr().err)


def test_every_link_leads_to_a_file_and_a_heading():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page, target)
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M) if anchor else [""]
            assert anchor in map(slug, headings), (page, anchor)


if __name__ == "__main__":
    (ROOT / "docs/reference.md").write_text(reference())
