"""C-RASP programs from examples, from trained models, and from larger programs."""
