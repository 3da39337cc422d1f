"""Pretrained weights: a Hugging Face name, or a local path in its place."""

from pathlib import Path

from .errors import InputError

_FILES = ("config.json", "model.safetensors")
# The commits that this package was run with. Any other name gives its main branch.
REVISIONS = {
    "facebook/dinov2-base": "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "facebook/sam2.1-hiera-tiny": "de431c4043854a71d8101e17995dfe596bf101a5",
    "timm/resnet18.tv_in1k": "bbd144b3e5565108aad885f145491d11bc6ce807",
    "timm/resnet50.tv_in1k": "78f3ecfdb38e06d9b8397f662e7ab8fee96026fa",
}


def pretrained_folder(name: str, remedy: str = "") -> Path:
    """The folder with ``name``'s config and safetensors. Only the first use needs a connection."""
    if Path(name).is_dir():
        return Path(name)
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    revision = REVISIONS.get(name)
    try:
        found = (try_to_load_from_cache(name, file, revision=revision) for file in _FILES)
        cached = [file for file in found if isinstance(file, str)]
        if len(cached) == len(_FILES):
            return Path(cached[0]).parent
        return Path(snapshot_download(name, revision=revision, allow_patterns=list(_FILES)))
    except Exception as error:  # The hub passes on its HTTP client's errors, and versions differ in the client.
        pinned = f" --revision {revision}" if revision else ""
        raise InputError(
            f"{name}: not a folder, and could not be downloaded ({type(error).__name__}). Run "
            f"`hf download {name}{pinned} --local-dir DIR` where there is a connection, and give DIR instead{remedy}"
        ) from None
