"""The document that the static and the live page share, which their script fills in."""

from __future__ import annotations

import json

from crasp.display.page.markup import Html, asset, tag

POLICY = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:"


def page(
    title: str, data: object, policy: str, script: Html, style: str = "", more: str = ""
) -> str:
    """`script` starts the page from the `data`, and may add a `style` and `more` markup."""
    head = [
        Html('<meta charset="utf-8"><meta name="viewport" content="width=device-width">'),
        Html(f'<meta http-equiv="Content-Security-Policy" content="{policy}">'),
        Html('<link rel="icon" href="data:,">'),
        tag("title", title),
        tag("style", asset("page.css"), asset("explorer.css"), Html(style)),
    ]
    # No text can close the script, as it has no "<".
    text = Html(json.dumps(data, separators=(",", ":")).replace("<", r"\u003c"))
    code = asset("grid.js"), asset("explorer.js"), script
    body = [
        asset("explorer.html"),
        Html(more),
        tag("script", text, id="data", type="application/json"),
    ]
    whole = tag("head", *head), tag("body", *body, tag("script", *code), class_="crasp")
    return f"<!doctype html>\n{tag('html', *whole, lang='en')}\n"
