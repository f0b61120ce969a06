"""Training Gaussian mixtures, HMMs and worlds."""
