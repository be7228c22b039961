"""Labelled words for training and testing."""
