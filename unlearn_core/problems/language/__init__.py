"""Causal language models, which forget text."""
