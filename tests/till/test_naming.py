"""A whole till with a small SigLIP: the toy shop's detector, and a gallery that is made for that encoder."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch

from mmdet_aco import Till, enroll, fit
from mmdet_aco.gallery import catalogue_views
from mmdet_aco.gallery.gallery import Crops
from mmdet_aco.gallery.views import Camera
from mmdet_aco.inference import encoders
from mmdet_aco.inference.encoders import pretrained_encoder, torch_encoder
from mmdet_aco.inference.export import export
from mmdet_aco.io.coco import read_coco
from mmdet_aco.io.exemplars import read_catalogue
from mmdet_aco.io.model_folder import ModelFolder
from mmdet_aco.io.photos import list_photos, read_photo
from mmdet_aco.synthesis.photometric import NEUTRAL
from mmdet_aco.till.sales.lesson import Lesson, contradicted
from mmdet_aco.till.validation import validate_checkout

transformers = pytest.importorskip("transformers")


@pytest.fixture(scope="module")
def siglip(tmp_path_factory):
    """Untrained, and with a text tower as the published one has. Colour does the naming."""
    folder = tmp_path_factory.mktemp("siglip")
    shape = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    torch.manual_seed(0)
    config = transformers.SiglipConfig(text_config=shape, vision_config=shape | {"image_size": 96})
    transformers.SiglipModel(config).save_pretrained(folder)
    return folder


def counting(encoder, calls):
    return replace(encoder, encode=lambda crops: calls.append(len(crops)) or encoder(crops))


@pytest.fixture(scope="module")
def model(fitted, shop, cutouts, siglip, tmp_path_factory):
    folder, trained = tmp_path_factory.mktemp("naming"), ModelFolder(fitted.model)
    options = {"load_from": str(folder / "detector.pth"), "optim_wrapper.optimizer.lr": 1e-9}
    options |= {"train_cfg.source.iters": 1, "train_cfg.rounds": {"iters": 1, "count": 1}}
    torch.save(
        {key: torch.from_numpy(value) for key, value in trained.arrays("detector").items()}, options["load_from"]
    )
    settings = {"segmenter": None, "backbone": None, "encoder": str(siglip), "options": options}
    return fit(cutouts, shop / "unlabelled", folder / "run", **settings).model


def test_the_encoder_is_siglip_as_published(siglip):
    crops = np.random.default_rng(0).integers(255, size=(2, 96, 96, 3), dtype=np.uint8)
    pixels = torch.tensor(crops[..., ::-1] / 255 * 2 - 1, dtype=torch.float32).permute(0, 3, 1, 2)
    with torch.no_grad():
        published = transformers.SiglipModel.from_pretrained(siglip).vision_model(pixels).pooler_output
    shape, weights = pretrained_encoder(str(siglip))
    assert not any("text" in key for key in weights)
    assert torch.cosine_similarity(torch.from_numpy(torch_encoder(shape, weights)(crops)), published).min() > 0.9999


def test_recall_spares_the_encoder_and_no_wrong_basket_passes(model, shop):
    reader, truth, encoded, scores = Till(model).reader, read_coco(shop / "val.json"), {}, {}
    for name, recall in {"with": reader.recall, "without": None}.items():
        calls = encoded[name] = []
        one = replace(reader, encoder=counting(reader.encoder, calls), quick_encoder=None, recall=recall)
        scores[name] = validate_checkout(one, truth)
    assert sum(encoded["with"]) < 0.7 * sum(encoded["without"])
    assert scores["with"]["right"] == scores["without"]["right"]
    assert scores["with"]["passed"] == scores["with"]["passed_right"] > 20


def test_a_removed_product_is_not_recalled_as_another(model, shop, tmp_path):
    truth = read_coco(shop / "val.json")
    enroll(model, tmp_path / "smaller", remove=["Grape gum"])
    till, holding = Till(tmp_path / "smaller"), truth.boxes.photo[truth.boxes.label == truth.names.index("Grape gum")]
    assert till.reader.recall is not None and len(holding) > 3
    assert all(till(truth.path(photo)).needs_review for photo in holding)


def test_recall_ends_once_an_exemplar_is_added_that_it_was_never_shown(model, shop, tmp_path):
    shutil.copytree(shop / "exemplars/Grape gum", tmp_path / "new/Plum gum")
    enroll(model, tmp_path / "larger", tmp_path / "new", segmenter=None)
    assert Till(tmp_path / "larger").reader.recall is None


def test_a_sale_contradicts_the_gallery_only_if_it_names_an_item_otherwise(model):
    reader, item = Till(model).reader, ModelFolder(model).record("crops", Crops)[np.array([0])]
    names, read = [one.name for one in reader.card.products], reader.gallery.match(item).labels[0, 0]
    sales = [[Lesson([name], np.zeros((1, 4)), item, "")] for name in (names[read], names[read - 1])]
    assert [contradicted(reader.gallery, names, lessons) for lessons in ([], *sales)] == [False, False, True]


def test_its_export_gives_the_same_receipts(model, shop, tmp_path):
    pytest.importorskip("onnxruntime")
    tills = Till(model), Till(export(model, tmp_path / "onnx"))
    for path in list_photos(shop / "val")[:20]:
        ours, exported = (till(read_photo(path)) for till in tills)
        assert (ours.counts, ours.reason_codes) == (exported.counts, exported.reason_codes)


def test_two_threads_never_build_encoders_at_once(siglip, monkeypatch):
    both, build = threading.Barrier(2), encoders.encoder_graph

    def build_alone(*arguments):
        with pytest.raises(threading.BrokenBarrierError):
            both.wait(0.5)
        return build(*arguments)

    monkeypatch.setattr(encoders, "encoder_graph", build_alone)
    pair = [torch_encoder(*pretrained_encoder(str(siglip)), fast) for fast in (False, True)]
    with ThreadPoolExecutor(2) as threads:
        exact, quick = threads.map(lambda encoder: encoder(np.zeros((1, 96, 96, 3), np.uint8)), pair)
    assert quick == pytest.approx(exact, abs=0.05)
    assert torch.get_default_dtype() == torch.float32


def test_a_large_catalogue_is_described_once_for_all_shops(cutouts, siglip, tmp_path, monkeypatch):
    monkeypatch.setattr(catalogue_views, "user_cache_path", lambda _: tmp_path)
    monkeypatch.setattr(catalogue_views, "MOST_PER_SHOP", 3)
    monkeypatch.setattr(catalogue_views, "_SAMPLE", 2)
    catalogue, calls = read_catalogue(cutouts), []
    encoder = counting(torch_encoder(*pretrained_encoder(str(siglip))), calls)

    def views(photos, grey):
        camera = Camera.of(np.full((8, 8, 3), grey, np.uint8), NEUTRAL)
        part = replace(catalogue, exemplars=catalogue.exemplars[:photos])
        return catalogue_views.view_catalogue(part, encoder, camera, 4, backs=False)

    first = views(8, 200)
    assert sum(calls) == 4 * (8 + 2)
    calls.clear()
    second = views(9, 60)
    assert sum(calls) == 4 * (1 + 2)
    assert (second.features[:8, :16] == first.features[:, :16]).all()
    assert not np.allclose(second.features[:8, 16:], first.features[:, 16:], atol=0.01)
