"""What is done to columns before any learner sees them, and the warnings. Start at `screen`."""
