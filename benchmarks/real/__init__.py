"""Unlearning on real problems: every default is judged here."""
