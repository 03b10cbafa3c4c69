"""Lessons: files that lead through real runs, a question at a time."""
