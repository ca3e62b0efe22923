"""Chromium, driven by Playwright, and axe-core's check of a page's accessibility."""

import shutil
from contextlib import contextmanager

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

from harness.services.programs import require_program

DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}


@contextmanager
def running_browser():
    """Playwright runs an event loop on this thread, so `asyncio.run` fails until the block ends."""
    require_program("chromium", apt="chromium", brew="--cask chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-gpu", "--disable-quic"]
        )


def accessibility_faults(page):
    """What axe-core finds, however slight: all of its rules in light, and contrast in dark too."""
    found = []
    for scheme, rules in ("dark", {"runOnly": ["color-contrast"]}), ("light", {}):
        page.emulate_media(color_scheme=scheme)
        axe = Axe("") if page.evaluate("'axe' in window") else Axe()
        results = axe.run(page, options={"resultTypes": ["violations"], **rules})
        found += [
            f"{scheme}: {fault['id']} ({fault['impact']}) at {node['html'][:200]}"
            for fault in results.response["violations"]
            for node in fault["nodes"]
        ]
    return found
