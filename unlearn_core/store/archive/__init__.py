"""A run, and the runs inside it, as one file."""
