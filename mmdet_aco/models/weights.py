"""Pretrained weights for a detector: where they come from, and that they fit."""

from collections.abc import Mapping

from mmdet.models import ResNet
from mmengine.model import PretrainedInit
from mmengine.registry import WEIGHT_INITIALIZERS
from mmengine.runner.checkpoint import CheckpointLoader
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from ..io.errors import InputError, listing
from ..io.hub import pretrained_folder


@CheckpointLoader.register_scheme(prefixes="hf://", force=True)
def load_from_hub(filename: str, map_location: object = None) -> dict[str, Tensor]:
    """``hf://NAME`` as a checkpoint: safetensors from Hugging Face, or from a local folder of that name."""
    file = pretrained_folder(filename.removeprefix("hf://"), ", as hf://DIR") / "model.safetensors"
    if not file.is_file():
        raise InputError(f"{file.parent}: has no model.safetensors")
    try:
        return load_file(file)
    except SafetensorError as error:
        raise InputError(f"{file}: damaged ({error})") from None


def misfits(module: nn.Module, weights: Mapping[str, Tensor]) -> list[str]:
    """The names at which the weights and the module differ. A classifier that the module lacks is no difference."""
    children = dict(module.named_children())
    given = {name: tensor.shape for name, tensor in weights.items() if name.partition(".")[0] in children}
    wanted = {name: tensor.shape for name, tensor in module.state_dict().items()}
    # Older checkpoints lack BatchNorm's counter.
    names = [name for name in wanted | given if not name.endswith("num_batches_tracked")]
    return [name for name in names if given.get(name) != wanted.get(name)]


def _require_fit(module: nn.Module, weights: Mapping[str, Tensor], checkpoint: str) -> None:
    if names := misfits(module, weights):
        network = f"{type(module).__name__}-{module.depth}" if hasattr(module, "depth") else type(module).__name__
        raise InputError(
            f"{checkpoint.removeprefix('hf://')}: not the weights of a {network} in torchvision's layout; "
            f"they differ in {listing(names, 2)}"
        )


@WEIGHT_INITIALIZERS.register_module(name="StrictPretrained")
class StrictPretrainedInit(PretrainedInit):
    """``Pretrained`` that refuses another network's weights. mmengine logs them, and leaves the layers random."""

    def __call__(self, module: nn.Module) -> None:
        checkpoint = CheckpointLoader.load_checkpoint(self.checkpoint, self.map_location)
        # mmengine takes the keys under ``prefix``, or else drops the one that DDP adds.
        prefix = f"{self.prefix.rstrip('.')}." if self.prefix else "module."
        weights = {
            name.removeprefix(prefix): tensor
            for name, tensor in checkpoint.get("state_dict", checkpoint).items()
            if name.startswith(prefix) or not self.prefix
        }
        _require_fit(module, weights, self.checkpoint)
        super().__call__(module)


def require_resnet18(checkpoint: str) -> None:
    """Refuse other weights now, and not when training starts."""
    _require_fit(ResNet(18), load_from_hub(checkpoint), checkpoint)
