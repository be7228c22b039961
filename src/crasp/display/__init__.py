"""Showing programs and traces: terminal tables, Markdown and LaTeX."""
