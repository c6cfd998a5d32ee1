"""Everything between a user's input and plain arrays. Start at `features`, then `cells` and `rows`."""
