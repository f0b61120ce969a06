"""Training the embedding network. Needs PyTorch."""
