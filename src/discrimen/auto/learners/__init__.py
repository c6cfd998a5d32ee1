"""Each learner gives a scorer and its out-of-fold scores, and knows of no other. Start at `learner`."""
