"""Three published text-dependent systems: `dtw`, `hmm` and `nodes`."""
