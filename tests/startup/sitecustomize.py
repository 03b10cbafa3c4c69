"""Runs as each Python that the tests start does. Collecting garbage is a sixth of such a short life with PyTorch."""

import atexit
import gc

gc.set_threshold(100_000)
atexit.register(gc.freeze)
