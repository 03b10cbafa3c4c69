"""`kind = "unlearn"` and `"explore"`: make a model forget, or only look inside it. For every modality."""
