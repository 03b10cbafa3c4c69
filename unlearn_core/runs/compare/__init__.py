"""`kind = "compare"`: several methods on one request. For every modality."""
