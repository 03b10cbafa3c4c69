"""`kind = "continual"`: variants learn a stream of tasks, and are tested clean and under attack."""
