"""Backing up, restoring and moving a site, and changing its key."""
