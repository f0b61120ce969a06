"""The default system: embedding extractors, their cosine back end, fusion and calibration."""
