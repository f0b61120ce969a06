"""What a caller hears and says, written against `Line`."""
