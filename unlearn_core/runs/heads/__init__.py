"""The runs on a linear head: `kind = "source-free"`, `"certified-scaling"` and `"certified-stream"`."""
