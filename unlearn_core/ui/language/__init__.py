"""The Language screen."""
