"""The Storage screen."""
