"""The drafts: what each user has set for each kind of work, and how it differs from the open run."""
