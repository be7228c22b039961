"""Make the manual's pictures. It needs Chromium and the test extra: python docs/make_pictures.py"""

import sys
from pathlib import Path

import crasp
from crasp.rasp import library

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support.browser import cell, chromium, live

FOLDER = Path(__file__).with_name("pictures")


def main():
    dyck = crasp.load("dyck1")
    drawings = {
        "shift": library.shift(2),
        "dyck-trace": dyck.trace("(()())"),
        "dyck-model": crasp.compile(dyck, keep=True),
    }
    with live("dyck1", "(()())") as (_, address), chromium(sys.exit) as browser:
        page = browser.new_page(viewport={"width": 1500, "height": 720})
        page.goto(address)
        page.wait_for_selector("#attention figure")
        cell(page, "C_l", 4).click()
        page.screenshot(path=FOLDER / "explorer.png")
        page = browser.new_page(viewport={"width": 700, "height": 500})
        for name, drawing in drawings.items():
            page.set_content(f"<div id=box style='width:fit-content'>{drawing._repr_html_()}</div>")
            page.locator("#box").screenshot(path=FOLDER / f"{name}.png")


if __name__ == "__main__":
    main()
