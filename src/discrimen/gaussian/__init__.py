"""Normal classes, in three rooms: `covariance`, then `density`, then `fitting`."""
