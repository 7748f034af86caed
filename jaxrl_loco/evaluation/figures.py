"""A page of plots, as a file."""

import contextlib
import html
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jaxrl_loco.errors import import_extra
from jaxrl_loco.paths import PathLike, replacing, writable


def figure_path(path: PathLike) -> Path:
    """Where one will go, once it is known that it can."""
    import_extra("matplotlib", "view")
    return writable(path, (".html", ".pdf", ".png", ".svg"))


@contextlib.contextmanager
def drawing(path: Path, title: str, inches: tuple[float, float]) -> Iterator[Any]:
    """A Matplotlib figure, which is saved once it has been drawn."""
    import matplotlib as mpl
    from matplotlib.figure import Figure

    with mpl.rc_context({"text.parse_math": False, "font.size": 8}):
        page = Figure(figsize=inches, layout="constrained")
        page.suptitle(title, fontsize=12, wrap=True)
        yield page
        with replacing(path) as draft:
            _save(page, draft, title)


def _save(page: Any, path: Path, title: str) -> None:
    if path.suffix.lower() != ".html":
        page.savefig(path, dpi=130)
        return
    page.savefig(drawing := io.StringIO(), format="svg")
    svg = "<svg" + drawing.getvalue().partition("<svg")[2]
    head = f'<!DOCTYPE html>\n<meta charset="utf-8">\n<title>{html.escape(title)}</title>\n'
    style = "<style>svg { max-width: 100%; height: auto }</style>\n"
    path.write_text(head + style + svg, encoding="utf-8")
