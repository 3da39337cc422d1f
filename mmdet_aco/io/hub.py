"""Pretrained weights: a Hugging Face name, or a local path in its place."""

from pathlib import Path

from .errors import InputError


def pretrained_folder(name: str, remedy: str = "") -> Path:
    """The folder with ``name``'s config and safetensors, downloaded on first use."""
    if Path(name).is_dir():
        return Path(name)
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, allow_patterns=["config.json", "model.safetensors"]))
    except (OSError, ValueError) as error:
        raise InputError(
            f"{name}: not a folder, and could not be downloaded ({type(error).__name__}). Run "
            f"`hf download {name} --local-dir DIR` where there is a connection, and give DIR instead{remedy}"
        ) from None
