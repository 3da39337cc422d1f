import pytest

from mmdet_aco.inference.crops import Encoder
from mmdet_aco.till import reader


def test_an_encoder_that_cannot_be_built_stops_the_start_and_not_a_sale(start, monkeypatch):
    def encode(crops):
        raise ModuleNotFoundError(name="transformers")

    monkeypatch.setattr(reader, "open_encoders", lambda _: (Encoder(encode, 32, "broken"), None))
    with pytest.raises(ModuleNotFoundError):
        start()
