"""The manual's examples work, its links lead somewhere, and its reference is current.

To write the reference again: python -m tests.test_docs
"""

import dataclasses
import re
from pathlib import Path

import pytest

import jaxrl_loco
from jaxrl_loco.config.schema import CLASSES, children
from jaxrl_loco.training.experiment import resolve
from jaxrl_loco.training.trainer import Trainer
from tests.small import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
CONFIGS = {
    f"{page.stem} {index}": block
    for page in PAGES
    for index, block in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.S))
    if "def get_config" in block
}
NESTED = ["Randomisation", "Commands", "HeightScan"]


def reference():
    lines = [
        "# Every setting",
        "",
        "Generated from the dataclasses by `python -m tests.test_docs`.",
    ]
    public = [name for name in jaxrl_loco.__all__ if getattr(jaxrl_loco, name) in CLASSES.values()]
    for name in sorted(public + NESTED, key=lambda name: (name != "Config", name)):
        lines += ["", f"## {name}", "", "| setting | default | meaning |", "|---|---|---|"]
        for field in dataclasses.fields(CLASSES[name]):
            lines.append(f"| `{field.name}` | {default_of(field)} | {field.metadata['meaning']} |")
    return "\n".join(lines) + "\n"


def default_of(field):
    if field.default_factory is dataclasses.MISSING:
        return "required"
    value = field.default_factory()
    if isinstance(value, dict):
        return ", ".join(f"`{key}`" for key in value) or "none"
    if children(value):
        return f"[{type(value).__name__}](#{type(value).__name__.lower()})"
    return f"`{value!r}`"


def test_the_reference_is_that_of_the_dataclasses():
    assert (ROOT / "docs/reference.md").read_text() == reference()


@pytest.mark.parametrize("name", CONFIGS)
def test_a_config_in_the_manual_builds_its_task_and_networks(name):
    Path("example.py").write_text(CONFIGS[name])
    assert Trainer(resolve(jaxrl_loco.load_config("example.py"))).config.name == "example"


def test_every_link_leads_to_a_file_and_a_heading():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page, target)
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M) if anchor else [""]
            slugs = [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings]
            assert anchor in slugs, (page, anchor)


if __name__ == "__main__":
    (ROOT / "docs/reference.md").write_text(reference())
