"""Parameter groups that an optimiser can step together."""

from typing import Any

from mmdet.registry import OPTIM_WRAPPER_CONSTRUCTORS
from mmengine.optim import DefaultOptimWrapperConstructor
from torch import nn


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class GroupingConstructor(DefaultOptimWrapperConstructor):
    """One group for each distinct setting. mmengine makes one for each parameter, and torch steps group by group."""

    def add_params(
        self, params: list[dict[str, Any]], module: nn.Module, prefix: str = "", is_dcn_module: Any = None
    ) -> None:
        super().add_params(params, module, prefix, is_dcn_module)
        if not prefix:
            groups: dict[str, dict[str, Any]] = {}
            for one in params:
                settings: dict[str, Any] = one | {"params": []}
                groups.setdefault(repr(settings), settings)["params"] += one["params"]
            params[:] = groups.values()
