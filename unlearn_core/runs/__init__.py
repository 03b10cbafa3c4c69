"""The kinds of run. `registry` lists them, and each has a folder."""
