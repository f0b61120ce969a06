"""Noticing attacks: one voice that tries many users, the watchlist, and one person who enrols twice."""
