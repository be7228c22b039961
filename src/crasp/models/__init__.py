"""Compiled models: running them, saving and loading their folders, and exporting them.

It may use `targets`, both languages, and the packages below those.
"""
