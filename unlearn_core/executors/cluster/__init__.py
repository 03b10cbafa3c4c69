"""Handing tasks to Ray, which is optional. Only `address` may be imported without it."""
