"""What outlives a request: cached prefixes and answers, kept states and results."""
