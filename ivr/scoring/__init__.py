"""Worlds, alignment, scoring and decisions. Arrays only: no database, no sockets."""
