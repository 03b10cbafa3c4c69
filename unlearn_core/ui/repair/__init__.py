"""The parts of the Suspects screen, and what other screens show of a repair."""
