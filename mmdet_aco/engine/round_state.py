"""What one round hands to the next."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class RoundState:
    """What a check learnt from a teacher. Checkpoints save it, so its values are plain ones.

    Attributes:
        threshold: The score from which a box became a pseudo-label.
        reading_threshold: The score at which the model should be read.
        variables: The loop builds the next stage's data from these. See ``with_variables``.
        record: Added to the stage's entry in the run's history.
    """

    threshold: float = 0.5
    reading_threshold: float = 0.5
    variables: dict[str, Any] = field(default_factory=dict)
    record: dict[str, Any] = field(default_factory=dict)


def with_variables(config: Any, variables: Mapping[str, Any]) -> Any:
    """A part of a config, with each ``"$name"`` replaced by that variable.

    >>> with_variables([{"type": "LoadPhoto", "long_side": "$side"}], {"side": 320})
    [{'type': 'LoadPhoto', 'long_side': 320}]
    """
    if isinstance(config, Mapping):
        return {key: with_variables(value, variables) for key, value in config.items()}
    if isinstance(config, list | tuple):
        return type(config)(with_variables(value, variables) for value in config)
    if isinstance(config, str) and config.startswith("$"):
        return variables.get(config[1:], config)
    return config
