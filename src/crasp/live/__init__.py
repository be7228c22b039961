"""The live explorer: a local server that redraws the page after each edit.

`server.py` takes the requests, `workers.py` passes them to processes that can be stopped, and
`answers.py` is what runs in those. It may use `display` and the packages below that.
"""
