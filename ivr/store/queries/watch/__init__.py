"""What tells a doubtful call from an ordinary one: known phones, watched voices and alerts."""
