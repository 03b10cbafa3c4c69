"""The screens that show a result: Home, Compare, Audit and Trade-offs."""
