"""The networks of an ONNX model folder."""

from typing import Any

import numpy as np

from ..compat.no_requests import no_requests
from ..io.errors import InputError
from ..io.model_folder import ModelFolder
from .crops import Encoder, stored_side
from .detector import Network, dense_network


@no_requests()
def _session(folder: ModelFolder, name: str) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # For a build that ignores the variable, or that was imported before.
    options, file = onnxruntime.SessionOptions(), folder.file(f"{name}.onnx")
    # Two sessions take turns on the same cores, so an idle one must not spin.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # A graph may name files for its weights. They are looked for in the model folder alone.
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(folder.path))
    graph = folder.read(file.name)
    try:
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no base class.
        raise InputError(f"{file}: damaged ({error})") from None


def onnx_network(folder: ModelFolder) -> Network:
    session = _session(folder, "detector")
    return dense_network(lambda images: session.run(None, {"images": images}))


def onnx_encoder(folder: ModelFolder) -> Encoder:
    session = _session(folder, "encoder")

    def encode(crops: np.ndarray) -> np.ndarray:
        return session.run(None, {"crops": crops})[0]

    return Encoder(encode, stored_side(folder.card.encoder or {}), folder.id)
