"""From training tables to the files of a model bundle."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import onnx
import torch

from yawgate.errors import InputError
from yawgate.inference.bundle import COMPANIONS, get_bundled_model_path
from yawgate.inference.metadata import Thresholds
from yawgate.inference.model import Model

from ..data.checks import check_person_count
from ..data.scenes import Scene, read_scenes, require_boxed_labels
from ..data.tables import Label, read_training_entries
from ..export.graphs import serialize_with_checksum
from ..export.int8 import quantize_model
from ..export.provenance import build_provenance
from . import loading
from .architectures import (
    ARCHITECTURES,
    ENCODER_CROPPER,
    ConvNet,
)
from .clutter import draw_clutter
from .config import TrainingConfig
from .crops import CropSampler
from .dataset import Dataset
from .export import export_encoder, export_proposal_network, export_verifier
from .markers import relabel_markers
from .teacher import Teacher
from .thresholds import DEFAULT_THRESHOLDS, measure_thresholds
from .trainer import Trainer
from .warm_start import load_network

logger = logging.getLogger(__name__)

HOLD_OUT_INTERVAL = 20
"""One person in this many is not trained on, so that the spread can be measured on strangers."""
_BATCH_SIZES = {"cpu": 128, "cuda": 1024}
_MAPPING_SAMPLE_COUNT, _QUANTIZATION_SAMPLE_COUNT = 200_000, 3072
"""The most crops that are drawn to fit the RBF mapping, and to set the int8 ranges."""


def build_bundle(config: TrainingConfig, checkpoint_path: Path) -> dict[str, bytes]:
    """Train, and return the serialized graphs: the main one under "", the others by their suffix.

    Raises:
        InputError: A table, an image, the device or the checkpoint is unusable.
        ModelError: `config.start` or `config.proposals` holds another kind of network.
    """
    device = _select_device(config.device)
    batch_size = config.batch_size or _BATCH_SIZES[device.type]
    torch.manual_seed(config.seed)
    torch.backends.cudnn.benchmark = True
    with device:
        networks = create_networks(config)  # a wrong file is rejected before the images load
        teacher = Teacher(config.teacher) if config.teacher else None
        scenes = [scene for directory in config.photos for scene in read_scenes(directory)]
        dataset, provenance = load_dataset(config, scenes)
        trainer = Trainer(config, dataset, batch_size, checkpoint_path)
        if teacher:
            trainer.train_teacher(teacher)
        step_count = trainer.train_networks(networks, teacher)
        graphs, pitch_gain = _export_networks(networks, trainer, step_count)
    if config.finder:
        return {
            "": graphs["finder"].SerializeToString(),
            "int8": graphs["finder.int8"].SerializeToString(),
        }

    start = Model(config.start) if config.start and config.successor else None
    run = {"steps": step_count, "batch_size": batch_size, "seed": config.seed}
    metadata = {
        "method": "lin",
        "features": "encoder",
        "symmetric": True,
        "trained_on": provenance | run,
    }
    metadata["predecessors"] = [*start.predecessors, start.checksum] if start else []
    draft = serialize_bundle(graphs, replace(DEFAULT_THRESHOLDS, pitch_gain=pitch_gain), metadata)
    thresholds = measure_thresholds(draft, [scene for scene in scenes if scene.validation])
    model = serialize_bundle(graphs, thresholds, metadata)
    return {"": model.graph, **model.companions}


def create_networks(config: TrainingConfig) -> dict[str, ConvNet]:
    """Return the networks to train: loaded, and then in evaluation mode, or newly initialized."""
    names = list(ARCHITECTURES) if config.bundle else ["finder" if config.finder else "encoder"]
    networks = {}
    for name in names:
        (layers, cropper), path = ARCHITECTURES[name], config.start
        if path and name != names[0]:  # a companion: the start model's own, or else the default's
            path = path.with_suffix(f".{name}.onnx")
            path = path if path.exists() else get_bundled_model_path(f"{name}.onnx")
        networks[name] = load_network(path, cropper) if path else ConvNet(layers, cropper)
    return networks


def load_dataset(config: TrainingConfig, scenes: list[Scene]) -> tuple[Dataset, dict[str, Any]]:
    """Return the train rows of every input on the device, and the `trained_on` metadata."""
    exact, markers = _read_labels(config.data), _read_labels(config.markers)
    check_person_count(exact, 2)
    close_ups = [] if config.finder else [_read_labels([table]) for table in config.close_ups]
    scenes = [scene for scene in scenes if scene.split == "train"]
    images = loading.load_backgrounds(config.backgrounds)
    images += draw_clutter(images, config.seed) + loading.load_photos(scenes)
    images += chain(*map(loading.load_close_ups, close_ups))
    held_out_people = sorted({label.person for label in exact})[1::HOLD_OUT_INTERVAL]
    images += loading.load_posed_heads(exact, set(held_out_people), doubt=0)
    if markers:
        encoder = load_network(get_bundled_model_path("default.onnx"), ENCODER_CROPPER)
        for person in sorted({label.person for label in markers}):
            labels = [label for label in markers if label.person == person]
            person_images = loading.load_posed_heads(labels, (), loading.DEFAULT_DOUBT_DEGREES)
            relabel_markers(person_images, encoder)
            images += person_images
    entries = [*exact, *markers, *chain(*close_ups, *(scene.labels for scene in scenes))]
    # A digest for every passer-by in the photos would add a quarter to the model's size.
    return Dataset(images), build_provenance(entries, exact + markers)


def _export_networks(
    networks: dict[str, ConvNet], trainer: Trainer, step_count: int
) -> tuple[dict[str, onnx.ModelProto], float]:
    """Return each float graph by name, and its int8 version by NAME.int8; and the pitch gain."""
    batch_size, graphs, pitch_gain = trainer.batch_size, {}, 1.0
    # A short run is a trial, and should not wait for its export.
    mapping_batches, quantization_batches = (
        1 + min(count // batch_size, 4 + step_count // 10)
        for count in (_MAPPING_SAMPLE_COUNT, _QUANTIZATION_SAMPLE_COUNT)
    )
    for name, network in networks.items():
        if name == "encoder":
            held_out = CropSampler(trainer.dataset, batch_size, held_out=True)
            graphs[name], pitch_gain = export_encoder(
                network, trainer.crop_task.sampler, held_out, mapping_batches
            )
        else:
            graphs[name] = (export_verifier if network.cropper else export_proposal_network)(
                network
            )
        images = torch.cat([trainer.draw_images(network) for _ in range(quantization_batches)])
        graphs[f"{name}.int8"] = quantize_model(graphs[name], images.byte().cpu().numpy())
    return graphs, pitch_gain


def serialize_bundle(
    graphs: dict[str, onnx.ModelProto], thresholds: Thresholds, metadata: dict[str, Any]
) -> Model:
    """Return the model of `graphs`, whose `companions` hold all but the float encoder."""
    graph = serialize_with_checksum(graphs["encoder"], ENCODER_CROPPER, thresholds, **metadata)
    companions = {name: graphs[name].SerializeToString() for name in COMPANIONS if name in graphs}
    companions["int8"] = serialize_with_checksum(
        graphs["encoder.int8"],
        ENCODER_CROPPER,
        thresholds,
        symmetric=True,
        twin_of=Model(graph).checksum,
    )
    return Model(graph, companions)


def _read_labels(tables: Sequence[Path]) -> list[Label]:
    return require_boxed_labels(read_training_entries(tables)) if tables else []


def _select_device(name: str | None) -> torch.device:
    device_count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    name = name or ("cuda" if device_count else "cpu")
    names = ["cpu", *["cuda"] * bool(device_count), *(f"cuda:{n}" for n in range(device_count))]
    if name not in names:
        raise InputError(f"--device {name} is not available; this PyTorch has {', '.join(names)}")
    device = torch.device(name)
    if device.index is not None:
        torch.cuda.set_device(device)
    logger.info("training on %s", device)
    return device
