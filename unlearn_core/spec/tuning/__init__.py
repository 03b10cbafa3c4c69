"""What a study searches, and what it searches for."""
