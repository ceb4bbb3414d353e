"""The one likelihood: a list of support points, each with a mass and with response probabilities."""
