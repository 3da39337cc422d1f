"""The paper's renderer: CycleGAN from synthetic to real, constrained so that labels stay true.

A free generator moves, adds and removes products. This one paints no pixels. It predicts a smooth,
bounded gain and haze, and multiplies them into its input: it can shade, light and tint, and nothing else.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.nn import functional as F
from tqdm import trange

from ..io.files import atomic
from ..io.photos import resize, size_of, with_long_side
from ..ops.precision import default_device
from .scenes import Scene

# The networks see the scene with this long side, and their fields are a quarter of that.
SIDE = 192
MAX_LOG_LIGHT, MAX_LOG_TINT, MAX_HAZE = 0.6, 0.15, 0.08
# The generators' form already keeps the content. CycleGAN's usual 10 and 5 would pin them to the identity.
_CYCLE_WEIGHT, _IDENTITY_WEIGHT = 2.0, 0.5
_BATCH = 4


def _convs(widths: Sequence[int], strided: int) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for depth, (narrow, wide) in enumerate(pairwise(widths)):
        stride, dilation = (2, 1) if depth < strided else (1, 2 ** (depth - strided))
        layers += [
            nn.Conv2d(narrow, wide, 3, stride, dilation, dilation, padding_mode="replicate"),
            nn.LeakyReLU(0.2),
        ]
    return layers


class Generator(nn.Module):
    """Images are ``(N, 3, H, W)`` from 0 to 1. It starts as the identity."""

    def __init__(self) -> None:
        super().__init__()
        last = nn.Conv2d(32, 5, 1)
        for parameter in last.parameters():
            nn.init.zeros_(parameter)
        self.layers = nn.Sequential(*_convs((3, 16, 32, 32, 32, 32), strided=2), last)

    def fields(self, images: Tensor) -> tuple[Tensor, Tensor]:
        light, tint, haze = self.layers(images * 4 - 2).tanh().split([1, 3, 1], dim=1)
        return (MAX_LOG_LIGHT * light + MAX_LOG_TINT * tint).exp(), MAX_HAZE * haze

    def forward(self, images: Tensor) -> Tensor:
        gain, haze = (F.interpolate(field, images.shape[2:], mode="bilinear") for field in self.fields(images))
        return images * gain + haze


def _discriminator() -> nn.Module:
    """A PatchGAN. Its patches are smaller than a product, so it judges light rather than what was bought."""
    return nn.Sequential(*_convs((3, 16, 32, 64), strided=3), nn.Conv2d(64, 1, 1))


def _distance(first: Tensor, second: Tensor) -> Tensor:
    """L1, rounded at zero: both generators start exactly there, and could not leave a kink."""
    return F.smooth_l1_loss(first, second, beta=0.1)


def _batch(images: Sequence[np.ndarray]) -> Tensor:
    small = [resize(image, with_long_side(size_of(image), SIDE)) for image in images]
    return torch.from_numpy(np.stack(small)).permute(0, 3, 1, 2) / 255


def train_generator(
    scene: Callable[[int], np.ndarray], photos: Sequence[np.ndarray], iters: int, seed: int, out: Path
) -> None:
    """Train both directions with the least-squares, cycle and identity losses, and keep the one to real."""
    device = default_device()
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        generators = nn.ModuleList([Generator(), Generator()]).to(device)
        critics = nn.ModuleList([_discriminator(), _discriminator()]).to(device)
    optimisers = [torch.optim.Adam(nets.parameters(), 1e-3, betas=(0.5, 0.999)) for nets in (generators, critics)]
    pools = [torch.cat([_batch([scene(k)]) for k in range(min(256, _BATCH * iters))]), _batch(photos)]
    rng = np.random.default_rng(seed)

    def misjudged(side: int, images: Tensor, target: float) -> Tensor:
        return (critics[side](images * 4 - 2) - target).square().mean()

    def step(optimiser: torch.optim.Optimizer, losses: list[Tensor], progress: float) -> None:
        optimiser.param_groups[0]["lr"] = 1e-3 * min(1, 2 - 2 * progress)
        optimiser.zero_grad()
        torch.stack(losses).sum().backward()
        optimiser.step()

    for iteration in trange(iters, desc="Training CycleGAN", mininterval=1):
        true = [pool[rng.integers(len(pool), size=_BATCH)].to(device) for pool in pools]
        # generators[side] translates into that side: 0 is synthetic, 1 is real.
        fake = [generators[side](true[1 - side]) for side in (0, 1)]
        fooling = [
            misjudged(side, fake[side], 1)
            + _CYCLE_WEIGHT * _distance(generators[1 - side](fake[side]), true[1 - side])
            + _IDENTITY_WEIGHT * _distance(generators[side](true[side]), true[side])
            for side in (0, 1)
        ]
        step(optimisers[0], fooling, iteration / iters)
        judging = [(misjudged(s, true[s], 1) + misjudged(s, fake[s].detach(), 0)) / 2 for s in (0, 1)]
        step(optimisers[1], judging, iteration / iters)
    with atomic(out) as scratch:
        scratch.write_bytes(save(generators[1].cpu().state_dict()))


class CycleGanRenderer:
    """Applies a trained generator on the CPU, at any size."""

    def __init__(self, weights: Path) -> None:
        self.generator = Generator().eval()
        self.generator.load_state_dict(load_file(weights))

    def translate(self, image: np.ndarray) -> np.ndarray:
        with torch.inference_mode():
            fields = self.generator.fields(_batch([image]))
        gain, haze = (resize(field[0].permute(1, 2, 0).contiguous().numpy(), size_of(image)) for field in fields)
        lit = cv2.multiply(image, gain, dtype=cv2.CV_32F)
        return cv2.add(lit, cv2.cvtColor(haze * 255, cv2.COLOR_GRAY2BGR), dtype=cv2.CV_8U)

    def __call__(self, scene: Scene, rng: np.random.Generator) -> np.ndarray:
        return self.translate(scene.image)
