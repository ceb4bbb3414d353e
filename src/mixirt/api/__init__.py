"""What users call, and the thin objects that they get back."""
