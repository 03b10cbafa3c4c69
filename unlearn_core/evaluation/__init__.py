"""Measures and tests of how well a model forgot, from the models and the outputs that it is handed."""
