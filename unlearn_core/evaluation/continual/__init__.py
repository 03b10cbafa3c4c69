"""How much of a stream a model still knows, clean and under attack."""
