"""Which regular languages C-RASP defines, and the programs that define them."""
