"""Voiceprints, ID words and worlds, kept in step with the references that they are made from."""
