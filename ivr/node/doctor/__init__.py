"""The checks of `voicelatch doctor`."""
