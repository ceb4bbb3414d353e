"""Maximum likelihood: finding the highest maximum, and the covariance of the estimates there."""
