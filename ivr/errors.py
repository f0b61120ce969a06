"""The one exception whose message is written for the person who runs the product."""


class InputError(Exception):
    """Something that a user supplied cannot be used. The message names the cause, and is shown as it is."""
