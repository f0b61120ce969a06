"""Voicelatch: voice verification for Asterisk."""
