"""C-RASP's text: the parser, the syntax tree, its types and the printer. It may use `base`."""
