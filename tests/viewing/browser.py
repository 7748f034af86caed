"""Headless Chromium, which can reach nothing but files and loopback."""

import contextlib
import shutil
import urllib.parse

import pytest

_FLAGS = (
    "--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server",
)  # fmt: skip
# With no GPU, drawing a scene takes both cores.
_NO_DRAWING = """
    const kind = WebGL2RenderingContext.prototype;
    for (const name of Object.keys(kind).filter((x) => /^(draw(Arrays|Elements)|clear$)/.test(x)))
        kind[name] = () => {};
"""


@contextlib.contextmanager
def browsing(url, size=(900, 1000), draws=True):
    """Give a page. Leaving checks that no script failed, and that no other host was asked."""
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("There is no Chromium on PATH. On Debian: apt-get install chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_FLAGS)
        page = browser.new_page(viewport=dict(zip(("width", "height"), size, strict=True)))
        page.set_default_timeout(120_000)
        errors, asked = [], []
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", lambda request: asked.append(urllib.parse.urlsplit(request.url)))
        if not draws:
            page.add_init_script(_NO_DRAWING)
        page.goto(url)
        yield page
        browser.close()
    assert not errors
    assert {x.hostname for x in asked if x.scheme in ("http", "https")} <= {"127.0.0.1"}
