"""Showing programs, traces, proofs and models in terminals, LaTeX, notebooks and pages.

It may use every package but `cli`. An object that draws itself imports it inside that method.
"""
