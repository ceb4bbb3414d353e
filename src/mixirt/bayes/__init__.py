"""Sampling the posterior, with everyone's trait and class summed out."""
