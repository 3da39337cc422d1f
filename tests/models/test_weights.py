import pytest
import torch
import torchvision
from mmdet.registry import MODELS
from mmengine.config import Config
from safetensors.torch import save_file

from mmdet_aco import InputError, config_path
from mmdet_aco.inference.loading import backbone_options
from mmdet_aco.models.detector_config import resolve_detector


def backbone_from(folder):
    """The backbone as `--backbone folder` starts it."""
    config = Config.fromfile(config_path("_base_/small_gfl.py"))
    config.merge_from_dict(backbone_options(str(folder)))
    backbone = MODELS.build(resolve_detector(config.model.detector).backbone)
    backbone.init_weights()
    return backbone


def test_a_resnet18_with_its_classifier_loads_whole(tmp_path):
    weights = torchvision.models.resnet18().state_dict()
    save_file(
        {name: tensor for name, tensor in weights.items() if "tracked" not in name}, tmp_path / "model.safetensors"
    )
    for name, tensor in backbone_from(tmp_path).state_dict().items():
        assert torch.equal(tensor, weights[name]), name


@pytest.mark.parametrize(
    "weights",
    [
        lambda: torchvision.models.resnet34().state_dict(),  # It has every tensor of a ResNet-18, and more.
        lambda: torchvision.models.resnet18().state_dict() | {"conv1.weight": torch.zeros(64, 1, 7, 7)},
        lambda: {f"resnet.{name}": tensor for name, tensor in torchvision.models.resnet18().state_dict().items()},
    ],
    ids=["deeper", "another shape", "other names"],
)
def test_another_networks_weights_are_refused(tmp_path, weights):
    save_file(weights(), tmp_path / "model.safetensors")
    with pytest.raises(InputError, match=f"{tmp_path}: not the weights of a ResNet-18"):
        backbone_from(tmp_path)


def test_absent_or_damaged_weights_are_named(tmp_path):
    with pytest.raises(InputError, match=r"has no model\.safetensors"):
        backbone_from(tmp_path)
    (tmp_path / "model.safetensors").write_text("<html>Sign in</html>")
    with pytest.raises(InputError, match=r"model\.safetensors: damaged"):
        backbone_from(tmp_path)
