"""The Lessons screen."""
