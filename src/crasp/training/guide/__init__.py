"""Training a model to follow a program's circuit. docs/guides/guided.md has the method.

`digits` first splits the hardest counts.
`alignment` gives each of the program's values a head or an MLP, and `layout` a subspace. `pairs`
runs the program with values swapped between words, and `lesson` trains and measures on those runs.
"""
