"""Matplotlib figures. Each function draws on the `ax` that it is given, or on a new one, and returns it."""
