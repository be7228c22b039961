"""Regular languages: patterns and minimal automata."""
