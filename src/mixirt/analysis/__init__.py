"""Weighing models against each other: the staged search, its verdict, and tests between models."""
