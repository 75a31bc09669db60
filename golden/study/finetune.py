"""Fine-tuning ResNet-20 through its quantizers, with the float network as the teacher."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from golden.files import new_file
from golden.nn import quantize_weights
from golden.progress import progress
from golden.study.classifiers import cifar, load, normalize
from golden.study.data import labelled_images
from golden.study.record import Record
from golden.study.resnet20 import resnet20
from golden.study.sweep import FLOAT, Trial

BATCH = 64
_LEARNING_RATE = 4e-3
_MOMENTUM = 0.9
_TEMPERATURE = 4.0
_SHIFT = 4
_STEPS_PER_CHECKPOINT = 100


def finetune(weights: Path, folder: Path, record: Record) -> None:
    """Score the network in float, with BS-KMQ levels after every ReLU, and after training with those.

    The record's settings say how. The levels stay fixed, the last step's weights are the result, and
    the test images choose nothing.
    """
    settings = record.settings
    subject = cifar(weights, folder, **{key: settings[key] for key in ("calibration", "scored", "seed")})

    def note(name: str, trial: Trial) -> None:
        record.add(name, {"score": trial.score, "error": trial.error})

    if FLOAT not in record.results:
        note(FLOAT, subject.reference())
    subject.quantize("bskmq", settings["bits"])
    if settings["weight_bits"] is not None:
        quantize_weights(subject.model, settings["weight_bits"], layers="layer*.conv?")
    if "calibrated" not in record.results:
        note("calibrated", subject.score())
    checkpoint = record.path.with_suffix(".pt")
    images, _ = load(labelled_images(folder / "train", settings["seed"]), normalize)
    train(subject.model, resnet20(weights), images, settings["steps"], checkpoint, seed=settings["seed"])
    note("fine-tuned", subject.score())


def train(
    model: nn.Module, teacher: nn.Module, images: Tensor, steps: int, checkpoint: Path, *, seed: int
) -> None:
    """Distil `teacher` into `model` on shifted and mirrored `images`, resuming from `checkpoint`."""
    optimizer = torch.optim.SGD(model.parameters(), _LEARNING_RATE, _MOMENTUM, nesterov=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    parts: dict[str, Any] = {"model": model, "optimizer": optimizer, "schedule": schedule}
    if checkpoint.exists():
        for name, state in torch.load(checkpoint, weights_only=True).items():
            parts[name].load_state_dict(state)
    order = torch.Generator().manual_seed(seed)
    epochs = [torch.randperm(len(images), generator=order) for _ in range(steps * BATCH // len(images) + 1)]
    batches = torch.cat(epochs).split(BATCH)
    model.train()
    for step in progress(range(schedule.last_epoch, steps), checkpoint.stem, unit="step"):
        batch = _augment(images[batches[step]], torch.Generator().manual_seed(seed * steps + step))
        with torch.no_grad():
            target = (teacher(batch) / _TEMPERATURE).softmax(1)
        optimizer.zero_grad()
        (nn.functional.cross_entropy(model(batch) / _TEMPERATURE, target) * _TEMPERATURE**2).backward()
        optimizer.step()
        schedule.step()
        if (step + 1) % _STEPS_PER_CHECKPOINT == 0 or step + 1 == steps:
            with new_file(checkpoint) as scratch:
                torch.save({name: part.state_dict() for name, part in parts.items()}, scratch)
    model.eval()


def _augment(images: Tensor, generator: torch.Generator) -> Tensor:
    count, _, height, width = images.shape
    padded = nn.functional.pad(images, [_SHIFT] * 4)
    corners = torch.randint(2 * _SHIFT + 1, (count, 2), generator=generator).tolist()
    crops = torch.stack(
        [image[:, y : y + height, x : x + width] for image, (y, x) in zip(padded, corners, strict=True)]
    )
    mirrored = torch.rand(count, 1, 1, 1, generator=generator) < 0.5
    return torch.where(mirrored, crops.flip(3), crops).contiguous(memory_format=torch.channels_last)
