"""Finding bad training samples from a trained model alone: wrong labels, and samples like given ones."""
