"""Gaussian mixtures and left-to-right HMMs: Viterbi, forward-backward, Baum-Welch, and the worlds made of them."""
