"""Judging a language model: its answers, the benchmarks' scores, and relearning."""
