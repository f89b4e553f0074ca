"""Outside systems that carry out our runs, or are told about our products."""
