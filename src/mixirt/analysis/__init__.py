"""Model selection, its verdict, and tests between models."""
