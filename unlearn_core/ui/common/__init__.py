"""What several families of screens are made of."""
