"""The pictures and tables of a study."""
