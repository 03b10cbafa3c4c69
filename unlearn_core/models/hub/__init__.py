"""Models from the Hugging Face hub or a folder. No code of theirs is run."""
