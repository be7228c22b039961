"""Labelled words for training and testing. It may use `states` and the packages below that."""
