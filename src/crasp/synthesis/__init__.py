"""Which regular languages C-RASP defines, and programs for them. It may use `prove` and below."""
