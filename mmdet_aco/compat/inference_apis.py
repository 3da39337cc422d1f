"""``LoadPhoto`` in the test pipeline of ``inference_detector`` and ``DetInferencer``.

Both take arrays as well as files, by swapping a step that they expect to be ``LoadImageFromFile``. They are given one
to swap, and ``LoadPhoto`` resizes what it loaded.
"""

from copy import deepcopy
from typing import Any

import wrapt
from mmengine.config import ConfigDict


def _after_stock_loader(pipeline: list[Any]) -> list[Any]:
    starts_with_ours = pipeline and pipeline[0]["type"] == "LoadPhoto"
    return [ConfigDict(type="LoadImageFromFile"), *pipeline] if starts_with_ours else pipeline


def _test_pipeline(find: Any, _: None, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
    return _after_stock_loader(find(*args, **kwargs))


def _init_pipeline(build: Any, inferencer: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    config = deepcopy(args[0] if args else kwargs["cfg"])
    config.test_dataloader.dataset.pipeline = _after_stock_loader(config.test_dataloader.dataset.pipeline)
    return build(config)


def accept_load_photo() -> None:
    @wrapt.when_imported("mmdet.apis")
    def patch(apis: Any) -> None:
        wrapt.wrap_function_wrapper(apis.inference, "get_test_pipeline_cfg", _test_pipeline)
        wrapt.wrap_function_wrapper(apis.DetInferencer, "_init_pipeline", _init_pipeline)
