"""Pretrained weights: a Hugging Face name, or a local path in its place."""

from pathlib import Path

from .errors import InputError

_FILES = ("config.json", "model.safetensors")


def pretrained_folder(name: str, remedy: str = "") -> Path:
    """The folder with ``name``'s config and safetensors. Only the first use needs a connection."""
    if Path(name).is_dir():
        return Path(name)
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        cached = [file for file in (try_to_load_from_cache(name, file) for file in _FILES) if isinstance(file, str)]
        if len(cached) == len(_FILES):
            return Path(cached[0]).parent
        return Path(snapshot_download(name, allow_patterns=list(_FILES)))
    except Exception as error:  # The hub passes on its HTTP client's errors, and versions differ in the client.
        raise InputError(
            f"{name}: not a folder, and could not be downloaded ({type(error).__name__}). Run "
            f"`hf download {name} --local-dir DIR` where there is a connection, and give DIR instead{remedy}"
        ) from None
