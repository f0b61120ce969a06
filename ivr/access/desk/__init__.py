"""The help desk: agents who verify a caller in the middle of a conversation."""
