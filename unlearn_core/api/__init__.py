"""The public Python functions that run a spec, keep a ledger, or unlearn a model in memory."""
