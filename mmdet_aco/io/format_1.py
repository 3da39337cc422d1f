"""A model folder of format 1, as today's format has it. These numbers are the ones that it was fitted with."""

from typing import Any

import numpy as np

Arrays = dict[str, np.ndarray]

_LIMITS = "min_product_score", "min_known_score", "min_margin", "neighbour_likeness", "size_spread"
_REVIEW = {"strangers_need_count": True, "count_tolerance": 0.4}
_MATCHING = {
    "size_weight": 0.025,
    "size_cap": 9.0,
    "size_cap_across_designs": 9.0,
    "neighbours": 8,
    "neighbour_weight": 0.5,
    "typical_share": 0.55,
    "lookalike_share": 0.74,
    "lookalike_ratio": 0.4,
    "size_makes_unknown": True,
    "basket_prior": 0.019,
}


def upgraded_card(fields: dict[str, Any], gallery: Arrays | None) -> dict[str, Any]:
    fields = dict(fields)
    review = {name: fields.pop(name, None) for name in ("sharpness", "brightness")} | _REVIEW
    if gallery is None:
        return fields | {"review": review}
    if not len(gallery["memory"]):
        review["failure"] = "the model found too few items to learn this counter: fit it for longer, or on more photos"
    limits = dict(zip(_LIMITS, gallery["limits"].tolist(), strict=True))
    return fields | {"review": review, "matching": limits | _MATCHING | {"max_size_gap": 3 * limits["size_spread"]}}


def upgraded_arrays(name: str, arrays: Arrays) -> Arrays:
    if name == "gallery":
        renamed = {"metric": "whitening", "memory": "memory_bank", "usual": "typical_scores"}
        arrays = {renamed.get(key, key): value for key, value in arrays.items() if key != "limits"}
        no_guesses = {"is_guess": np.zeros(len(arrays["label"]), bool)}
        unknown, unnamed = np.full(len(arrays["label"]), np.nan, np.float32), np.full(len(arrays["memory_bank"]), -1)
        return arrays | {"footprints": unknown, "usual_footprints": unknown, "memory_labels": unnamed} | no_guesses
    if name == "crops":
        return arrays | {"footprints": np.full(len(arrays["sides"]), np.nan, np.float32)}
    if name == "views":
        others = {key: value for key, value in arrays.items() if key != "unit"}
        count = len(arrays["unit"])
        others |= {"footprints": np.full(count, np.nan, np.float32), "is_guess": np.zeros(count, bool)}
        return others | {"scale_group": arrays["unit"], "is_correction": arrays["unit"] == -1}
    return arrays
