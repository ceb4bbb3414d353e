"""Maximum likelihood, and all that follows from a fitted model."""
