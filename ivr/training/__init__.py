"""Manifests, world training, evaluation and plots. A call never loads this package."""
