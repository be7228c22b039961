"""Compiling a program that is given by its text or its bundled name."""

import crasp

POSITIONAL = "Y := #(i % 3 = 1 and #[j = i - 2] Q_a = 1) > #[i - 4 <= j <= i] Q_b"


def compiled(text, **options):
    return crasp.compile(crasp.parse(text) if ":=" in text else crasp.load(text), **options)
