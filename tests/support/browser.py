"""Headless Chromium, a live explorer's process, and reading what a page shows."""

import shutil
import signal
import subprocess
from contextlib import contextmanager

from playwright.sync_api import Error, sync_playwright

from support.command import COMMAND

_ROWS = "xs => xs.map(x => [...x.cells].map(c => c.textContent))"
_PLACES = """xs => xs.map(x => [
    x.parentNode.cells[0].textContent, +x.closest('table').rows[0].cells[x.cellIndex].textContent
])"""


@contextmanager
def chromium(missing):
    with sync_playwright() as playwright:
        try:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        except Error:
            missing("Chromium is not installed")
        yield browser
        browser.close()


def watched_page(browser, problems, origin, **options):
    """An error, a dialog or a request to anywhere but `origin` is added to the problems."""
    page = browser.new_page(**options)
    page.set_default_timeout(20_000)
    page.on("pageerror", problems.append)
    page.on("dialog", problems.append)
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda x: x.url.startswith((origin, "data:")) or problems.append(x.url))
    return page


@contextmanager
def live(*arguments, command=COMMAND, **options):
    """The server's process and its address."""
    line = [*command, "explore", *arguments, "--live", "--no-browser", "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(line, **pipes, **options) as process:
        try:
            address = process.stdout.readline().strip()
            assert address, process.stderr.read()
            yield process, address
        finally:
            process.send_signal(signal.SIGINT)


def table(page, panel="trace"):
    """The rows in view by their labels. That of the positions is the empty one."""
    return {row[0]: row[1:] for row in page.eval_on_selector_all(f"#{panel} tr", _ROWS)}


def positions(page, panel="trace"):
    return list(map(int, table(page, panel)[""]))


def cell(page, name, position):
    rows = page.locator("#trace tbody tr")
    names = page.locator("#trace tbody th").all_text_contents()
    return rows.nth(names.index(name)).locator("td").nth(positions(page).index(position))


def marked(page, style="from", panel="trace"):
    """The row and the position of each cell with this class."""
    return page.eval_on_selector_all(f"#{panel} tr > .{style}", _PLACES)
