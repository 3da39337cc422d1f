"""Algorithm 1 of DPSNet, and noisy student training: train, label, and train again."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock
from mmdet.registry import LOOPS
from mmengine.dist import barrier, broadcast_object_list, get_world_size
from mmengine.runner import BaseLoop, IterBasedTrainLoop, Runner
from safetensors.torch import load_file, save
from torch.utils.data import ConcatDataset, DataLoader, Subset

from ..datasets.unlabelled import MixSampler, PseudoLabelDataset, unlabelled_photos
from ..io.errors import InputError
from ..io.files import atomic, write_json
from ..io.pseudo_labels import PseudoLabel, PseudoLabelFile
from ..ops.precision import on_gpu
from ..structures import Product
from .checkpoint import require_finite
from .consistency import ConsistencyCheckHook, unwrapped
from .labelling import Labeller, Predictions, Teacher
from .preflight import fetch_weights
from .round_report import Truth, describe, summarise, true_labels
from .round_state import RoundState, with_variables
from .schedule import Stage, plan
from .shared_pass import sees_as_validation_does, validate_from
from .source import build_source

_TUNING_PHOTOS = 50


@LOOPS.register_module()
class IterativePseudoLabelLoop(IterBasedTrainLoop):
    """Source training, then rounds on pseudo-labels, then an instance stage.

    After each stage the model labels the unlabelled photos for the next, a ConsistencyCheckHook judges
    them, and the model is validated and saved. The loop sets the learning rate itself.

    Args:
        source, rounds, instance: The fields of ``engine.schedule.Phase``. None leaves a phase out.
        unlabelled: The arguments of ``datasets.unlabelled.unlabelled_photos``.
        label_pipeline: How the teacher sees a photo.
        pseudo_pipeline: How the student sees a pseudo-labelled photo.
        keep_best: A validation metric. Each stage then ends on the best weights so far, its own or its
            teacher's, of ``checks`` validations a stage.
        oracle: Fig. 12's upper bound: accepted photos train on their true labels from the validation set.
        schedule_scale: A factor on the length of every stage, and on CycleGAN's training.
        variables: First values for each ``"$name"`` in the two pipelines and in the source set's config.
            A check may return others, and the next stage is built from those.
    """

    def __init__(
        self,
        runner: Runner,
        dataloader: dict[str, Any],
        source: dict[str, Any],
        unlabelled: dict[str, Any],
        label_pipeline: list[Any],
        pseudo_pipeline: list[Any],
        rounds: dict[str, Any] | None = None,
        instance: dict[str, Any] | None = None,
        keep_best: str | None = None,
        checks: int = 1,
        oracle: bool = False,
        schedule_scale: float = 1.0,
        variables: dict[str, Any] | None = None,
    ) -> None:
        hooks = [hook for hook in runner.hooks if isinstance(hook, ConsistencyCheckHook)]
        if len(hooks) != 1 or runner.param_schedulers:
            raise InputError("IterativePseudoLabelLoop needs one ConsistencyCheckHook, and param_scheduler=None")
        self.check, self.model = hooks[0], unwrapped(runner.model)
        self.folder = Path(runner.work_dir, "rounds")
        fetch_weights(self.model, runner.cfg.get("load_from"))
        self.photos = [path.resolve() for path in unlabelled_photos(**unlabelled)]
        if not self.photos:
            raise InputError(f"{unlabelled['photos']}: the split leaves no unlabelled photos")
        self.first_state, self.schedule_scale = RoundState(variables=dict(variables or {})), schedule_scale
        self.source_config = with_variables(dataloader["dataset"], self.first_state.variables)
        self.source = build_source(runner, self.source_config, schedule_scale)
        self.truth: Truth = true_labels(runner.val_loop.dataloader.dataset) if runner.val_loop else {}
        if oracle and not self.truth.keys() >= set(self.photos):
            raise InputError("train_cfg.oracle needs a validation set that labels every unlabelled photo")
        self._scores_its_photos = bool(self.truth) and self.truth.keys() <= set(self.photos)
        # The teacher's predictions on the validation set, where its last pass can serve for that too.
        self._validated: list[PseudoLabel] | None = None
        self.keep_best, self.checks, self.oracle = keep_best, checks, oracle
        self.label_pipeline, self.pseudo_pipeline = label_pipeline, pseudo_pipeline
        self.loader_config = {key: value for key, value in dataloader.items() if key != "batch_sampler"}
        self.loader_config.setdefault("pin_memory", on_gpu())
        self.batch_size = dataloader.get("batch_size", 1)

        batch = self.batch_size * get_world_size()
        both = (len(self.source) + len(self.photos)) / batch
        epoch_iters = {"source": len(self.source) / batch, "rounds": both, "instance": both}
        self.stages = plan({"source": source, "rounds": rounds, "instance": instance}, epoch_iters, schedule_scale)
        # Hooks read the source set's metainfo from this loader. Each stage builds its own to train from.
        BaseLoop.__init__(self, runner, DataLoader(self.source, self.batch_size))
        self._max_iters, self._max_epochs, self._epoch, self._iter = self.stages[-1].end, 1, 0, 0
        self.stop_training = False
        runner.visualizer.dataset_meta = self.source.metainfo

    @property
    def history(self) -> dict[str, dict[str, Any]]:
        """A record of each finished stage. It lives in the checkpoint, so a resumed run sees its own."""
        return self.runner.message_hub.get_info("stages")

    @property
    def state(self) -> RoundState:
        """What the last check returned. It lives in the checkpoint too."""
        saved = self.runner.message_hub.get_info("round_state")
        if saved:
            return RoundState(**saved)
        # A shelf run of format 1 saved this one variable on its own.
        measured = self.runner.message_hub.get_info("long_side")
        return RoundState(variables=self.first_state.variables | ({"long_side": measured} if measured else {}))

    def run(self) -> torch.nn.Module:
        runner = self.runner
        if runner.message_hub.get_info("stages") is None:
            runner.message_hub.update_info("stages", {})
        if self._iter == 0 and any(stage.phase.restart for stage in self.stages):
            self._save_weights("initial")
        runner.call_hook("before_train")
        runner.call_hook("before_train_epoch")
        for index, (stage, following) in enumerate(zip(self.stages, [*self.stages[1:], None], strict=True)):
            if stage.name not in self.history and not self.stop_training:
                self.stage = stage
                if index and self._lacks_labels(stage):
                    self.label(self.stages[index - 1], stage.name)
                self._finish(stage, following, self._train(stage))
        runner.call_hook("after_train_epoch")
        runner.call_hook("after_train")
        return runner.model

    def labels_for(self, stage: Stage) -> PseudoLabelFile:
        return PseudoLabelFile(self.folder / f"{stage.name}.jsonl")

    def _lacks_labels(self, stage: Stage) -> bool:
        """As when an ablation resumes another run's checkpoint. The first rank answers for all."""
        answer = [not (self.folder / f"{stage.name}.jsonl").exists()]
        broadcast_object_list(answer)
        return answer[0]

    def _batches(self, stage: Stage) -> Iterator[Any]:
        """A new data set, sampler, loader and workers, seeded by where the run stands."""
        real: Any = []
        variables = self.state.variables
        source_config = with_variables(self.loader_config["dataset"], variables)
        if source_config != self.source_config:
            self.source_config, self.source = (
                source_config,
                build_source(self.runner, source_config, self.schedule_scale),
            )
        if stage.kind != "source":
            labels, with_rejected = self.labels_for(stage), stage.kind == "instance"
            rows = [
                row for row, label in enumerate(labels) if not label.rejected or (with_rejected and len(label.boxes))
            ]
            real = PseudoLabelDataset(labels, rows, with_variables(self.pseudo_pipeline, variables))
        seed, used = self.runner.seed, (self._iter - stage.start) * self.batch_size
        share = stage.phase.share_of(len(real) / len(self.photos))
        sampler = MixSampler((len(self.source), len(real)), share, (seed, stage.start), used)
        loader = self.loader_config | {"dataset": ConcatDataset([self.source, real]), "sampler": sampler}
        worker_seed = int(np.random.default_rng((seed, self._iter)).integers(2**30))
        return iter(Runner.build_dataloader(loader, seed=worker_seed))

    def _train(self, stage: Stage) -> int:
        """Train to the end of the stage, and return the number of steps taken."""
        runner, phase, length = self.runner, stage.phase, stage.end - stage.start
        optimiser = runner.optim_wrapper.optimizer
        self._iter = max(self._iter, stage.start)  # A run may be resumed with a longer schedule.
        if phase.restart and self._iter == stage.start:
            self._load_weights("initial")
            optimiser.state.clear()
        if hasattr(self.model, "counting"):
            self.model.counting = stage.kind != "instance"
        runner.logger.info(f"Stage {stage.name}: iterations {self._iter} to {stage.end}")
        runner.call_hook("before_stage", stage=stage)
        batches, began, first, steps = self._batches(stage), time.monotonic(), self._iter, 0
        runner.model.train()
        while self._iter < stage.end and not self.stop_training:
            # mmengine logs the rate of an extra group, which it keeps beside the optimiser's own.
            for group in runner.optim_wrapper.param_groups:
                group["lr"] = group.setdefault("initial_lr", group["lr"]) * stage.lr_factor(self._iter)
            checks_done = (self._iter - stage.start) * self.checks // length
            self.run_iter(next(batches))
            steps += 1
            if phase.seconds and not runner.distributed:
                due = first + int((time.monotonic() - began) / phase.seconds * length)
                self._iter = min(max(self._iter, due), stage.end)
            if self.keep_best and (self._iter - stage.start) * self.checks // length > checks_done:
                self._keep_if_best(self._validate()[self.keep_best])
                runner.model.train()
        return steps

    def _finish(self, stage: Stage, following: Stage | None, steps: int) -> None:
        runner = self.runner
        record: dict[str, Any] = {"steps": steps}
        if self.keep_best and (best := runner.message_hub.get_info("best_weights")):
            self._load_weights(best["name"])
            record["kept"] = best["name"]
        require_finite(self.model.state_dict())
        self._validated = None
        # The instance stage leaves the counting head behind, so nothing can be calibrated after it.
        if stage.kind != "instance":
            record |= self.label(stage, following.name if following else "final")
        if runner.val_loop:
            record["metrics"] = self._validate(self._validated)
        self.history[stage.name] = record
        if runner.rank == 0:
            write_json(self.folder / "history.json", self.history, indent=1)
        runner.call_hook("after_stage")

    def label(self, stage: Stage, name: str) -> dict[str, Any]:
        """Have the check label the photos from nothing, into the files ``name``. Returns the stage's record."""

        def labeller(state: RoundState) -> Labeller:
            pipeline = with_variables(self.label_pipeline, state.variables)
            return Labeller(pipeline, self.batch_size, self.loader_config.get("num_workers", 0))

        def predictions(state: RoundState) -> Predictions:
            reader = labeller(state)
            found = reader.predict_to_disk(self.model, self.photos, self.folder)
            if self._scores_its_photos and sees_as_validation_does(self.runner, reader.pipeline):
                self._validated = [seen for seen in found if seen.path in self.truth] if self.runner.rank == 0 else []
            return found

        teacher = Teacher(
            self.model,
            self.photos,
            stage.kind,
            self.folder,
            self.runner.rank,
            predictions=predictions,
            tuning=lambda state: self._tuning(labeller(state)),
        )
        shared: list[Any] = [None, None]
        with self._first_rank_judging():
            judged, state = self.check.label(teacher, self.state)
            if self.runner.rank == 0:
                labels = PseudoLabelFile.write(self.folder / f"{name}.jsonl", map(self._trained_on, judged))
                products = [Product(id_, label) for id_, label in enumerate(self.source.metainfo["classes"], 1)]
                labels.export_coco(self.folder / f"{name}.json", products)
                thresholds = {"threshold": state.threshold, "reading_threshold": state.reading_threshold}
                record = summarise(labels, self.truth, self.check.category_of_label) | thresholds | state.record
                self.runner.logger.info(f"Labels for {name}: {describe(record)}")
                self.runner.call_hook("after_labelling", labels=labels, record=record)
                shared = [record, state]
        broadcast_object_list(shared)
        record, state = shared
        self.runner.message_hub.update_info("round_state", asdict(state))
        if hasattr(self.model, "score_threshold"):
            self.model.score_threshold.fill_(state.reading_threshold)
        return record

    @contextmanager
    def _first_rank_judging(self) -> Iterator[None]:
        """The other ranks wait at the end of this block on a file's lock. In a collective, NCCL would time out."""
        lock = FileLock(self.folder / ".judging") if self.runner.distributed else nullcontext()
        with lock if self.runner.rank == 0 else nullcontext():
            barrier()
            yield
        with lock:
            pass
        barrier()  # Every rank is past the lock before the first may take it again.

    def _tuning(self, labeller: Labeller) -> list[tuple[PseudoLabel, np.ndarray]]:
        scored = self.runner.val_loop.dataloader.dataset
        few = Subset(scored, range(0, len(scored), -(-len(scored) // _TUNING_PHOTOS)))
        return [(seen, self.truth[seen.path.resolve()][0]) for seen in labeller.predict(self.model, few)]

    def _trained_on(self, label: PseudoLabel) -> PseudoLabel:
        if not self.oracle or label.rejected:
            return label
        boxes, products = self.truth[label.path]
        return replace(label, boxes=boxes, labels=products, scores=np.ones(len(boxes)))

    def _validate(self, predictions: list[PseudoLabel] | None = None) -> dict[str, float]:
        if predictions is None:
            metrics = self.runner.val_loop.run()
        else:
            metrics = validate_from(self.runner, predictions, getattr(self.model, "threshold", None))
        return {name: float(value) for name, value in metrics.items()}

    def _keep_if_best(self, score: float) -> None:
        best = self.runner.message_hub.get_info("best_weights")
        if best is None or score >= best["score"]:
            name = f"best_{self.stage.name}"
            self._save_weights(name)
            self.runner.message_hub.update_info("best_weights", {"name": name, "score": score})

    def _save_weights(self, name: str) -> None:
        # safetensors refuses tensors that share memory, as the heads of RTMDet and Deformable DETR do.
        state = {key: tensor.cpu().contiguous().clone() for key, tensor in self.model.state_dict().items()}
        require_finite(state)
        if self.runner.rank == 0:
            with atomic(self.folder / f"{name}.safetensors") as scratch:
                scratch.write_bytes(save(state))

    def _load_weights(self, name: str) -> None:
        barrier()
        self.model.load_state_dict(load_file(self.folder / f"{name}.safetensors"))
