"""Lessons, and the classroom that shares one machine among many visitors."""
