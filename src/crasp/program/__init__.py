"""C-RASP programs as Python objects, and the interfaces that all programs and models share.

It may use `machine` and the packages below that.
"""
