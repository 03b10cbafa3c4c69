"""What a screen asks to have computed about a run that has ended."""
