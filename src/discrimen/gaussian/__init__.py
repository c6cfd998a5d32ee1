"""Private. Moments, covariance rules, factors, the model, canonical axes and leave-one-out."""
