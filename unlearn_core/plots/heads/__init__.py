"""Charts and tables of the runs on a linear head."""
