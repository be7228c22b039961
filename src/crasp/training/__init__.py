"""Training transformers on a language, and testing them by length. torch is imported on use."""
