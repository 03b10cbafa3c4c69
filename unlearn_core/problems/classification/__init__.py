"""Classifiers of images and of table rows."""
