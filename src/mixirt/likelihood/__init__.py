"""The one likelihood: a mixture of classes, each integrated over its latent variables."""
