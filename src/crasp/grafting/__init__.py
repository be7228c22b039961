"""A generator inside a pretrained Llama. docs/guides/grafting.md has the method.

`lifting.py` turns the program over characters into a design over the host's tokens, which the Llama
target builds. `blocks.py` cuts that into layers of the host's shape, and `weights.py` puts them in
front of the host's own.
"""
