"""Integrating over the latent variables."""
