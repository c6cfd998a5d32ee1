"""Private. Scores to posteriors, priors, loss tables, decisions and prediction sets, for any classifier."""
