"""Keeping the users in step with a staff list or a directory."""
