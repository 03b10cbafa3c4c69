"""`kind = "tune"`: trials judged on validation data, a choice among them, and its confirmation on test data."""
