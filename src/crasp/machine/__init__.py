"""Running programs: the counter machine, the loop generated from it, and traces."""
