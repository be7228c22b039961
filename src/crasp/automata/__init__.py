"""Regular languages: patterns in two syntaxes, and their minimal automata. It may use `base`."""
