"""The client for Hugging Face. It is slow to import, so it is asked for only when there is something to fetch."""

from types import ModuleType

_LONGEST_WAIT_SECONDS = 3600


def hub() -> ModuleType:
    import huggingface_hub
    from huggingface_hub import constants

    # A huge HF_HUB_ETAG_TIMEOUT may be set to mean "wait for ever", and Python cannot connect with one.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT_SECONDS)
    client: ModuleType = huggingface_hub
    return client
