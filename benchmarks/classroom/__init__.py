"""A room of visitors goes through a prepared lesson while a run trains."""
