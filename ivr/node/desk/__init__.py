"""A node's part in the help desk."""
