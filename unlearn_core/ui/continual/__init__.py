"""The Continual screen."""
