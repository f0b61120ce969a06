"""The commands that concern people: users, lists, the directory and invitations."""
