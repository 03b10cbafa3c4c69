"""The screens of linear heads: Source-free, Certified and Ledger."""
