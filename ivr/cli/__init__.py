"""The `voicelatch` command."""
