"""``hf://NAME`` as a checkpoint: safetensors from Hugging Face, or from a local folder of that name."""

from mmengine.runner.checkpoint import CheckpointLoader
from safetensors.torch import load_file
from torch import Tensor

from ..io.hub import pretrained_folder


@CheckpointLoader.register_scheme(prefixes="hf://", force=True)
def load_from_hub(filename: str, map_location: object = None) -> dict[str, Tensor]:
    folder = pretrained_folder(filename.removeprefix("hf://"), ", as hf://DIR")
    return load_file(folder / "model.safetensors")
