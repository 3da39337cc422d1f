"""Operations on boxes and density maps."""

from .nms import nms_inter

__all__ = ["nms_inter"]
