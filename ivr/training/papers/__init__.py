"""Worlds for the published systems."""
