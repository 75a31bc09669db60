"""From an image file to a network's input, and from the input's pixels back to the image's."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from golden.errors import InputError, require

ImageSource = Path | str | np.ndarray
"""An image file, or RGB bytes [H, W, 3]."""

SUFFIXES = (".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
MAX_PIXELS = 120_000_000
LETTERBOX_GREY = 0.5

logging.getLogger("PIL").addHandler(logging.NullHandler())  # It logs some faults before it raises them.


class Resize(StrEnum):
    """How an image is fitted to the network's input."""

    STRETCH = "stretch"
    LETTERBOX = "letterbox"


@dataclass(frozen=True)
class Normalization:
    """A network's input is (pixel / 255 - mean) / std, with one number for all channels or one for each.

    With `bgr`, the channels are reversed first.
    """

    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)
    bgr: bool = False

    def check(self, channels: int) -> None:
        for name, values in (("mean", self.mean), ("std", self.std)):
            require(
                len(values) in (1, channels),
                f"the {name} needs one number, or one for each of {channels} channels",
            )
        require(all(1e-6 <= std <= 1e6 for std in self.std), "the std must lie between 1e-6 and 1e6")
        require(
            all(0 <= mean <= 1 for mean in self.mean),
            "the mean and the std are in units of 0..1: divide those for 0..255 by 255",
        )

    def __call__(self, x: np.ndarray) -> np.ndarray:
        if self == Normalization():
            return x
        return (x[..., :: -1 if self.bgr else 1] - np.array(self.mean, np.float32)) / np.array(
            self.std, np.float32
        )

    @property
    def extremes(self) -> np.ndarray:
        """What black and white become."""
        return self(np.array([[0], [1]], np.float32))


def files_under(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """The files with one of `suffixes`, in any case, in `folder` and below it, without hidden ones."""
    found = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        # A link that leads back up the tree would never end.
        here = Path(parent).resolve()
        folders[:] = [
            name
            for name in folders
            if not name.startswith((".", "__MACOSX")) and not here.is_relative_to((here / name).resolve())
        ]
        found += [Path(parent, n) for n in names if n.lower().endswith(suffixes) and not n.startswith(".")]
    return sorted(found)


def find_images(folder: Path) -> list[Path]:
    """The image files in `folder` and below it, sorted."""
    require(folder.is_dir(), f"{folder}: not a folder")
    images = files_under(folder, SUFFIXES)
    require(images, f"{folder}: holds no images ({', '.join(SUFFIXES)})")
    return images


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    too_large = f"{path}: larger than the limit of {MAX_PIXELS:,} pixels"
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            with Image.open(file) as image:
                require(image.width * image.height <= MAX_PIXELS, too_large)
                yield image
        except Image.DecompressionBombError:
            raise InputError(too_large) from None
        except UnidentifiedImageError:
            raise InputError(f"{path}: not an image") from None
        except (OSError, SyntaxError, ValueError) as error:
            raise InputError(f"{path}: damaged image ({error})") from None


def read_image(source: ImageSource) -> np.ndarray:
    """RGB bytes [H, W, 3], turned upright as EXIF says. Alpha is dropped, as Darknet drops it."""
    if isinstance(source, np.ndarray):
        require(
            source.dtype == np.uint8 and source.ndim == 3 and source.shape[2] == 3 and source.size,
            f"an image array must be uint8 [H, W, 3], not {source.dtype} {list(source.shape)}",
        )
        return source
    with _opened(Path(source)) as image:
        ImageOps.exif_transpose(image, in_place=True)
        require(image.mode != "F", f"{source}: floating-point pixels have no fixed range; save 8 or 16 bits")
        if image.mode.startswith("I"):  # Pillow would clip 16-bit grey, not scale it
            image = Image.fromarray((np.asarray(image).clip(0, 0xFFFF) >> 8).astype(np.uint8))
        return np.asarray(image.convert("RGB"))


@dataclass(frozen=True)
class Placement:
    """Where an image of `size` lies in the network's input: from `corner`, over `extent`. All are (x, y)."""

    size: tuple[int, int]
    corner: tuple[int, int]
    extent: tuple[int, int]

    def to_image(self, boxes: np.ndarray) -> np.ndarray:
        """Boxes [N, 4] in the input's pixels, in the image's."""
        return (boxes - np.tile(self.corner, 2)) * np.tile(np.divide(self.size, self.extent), 2)


def _resample(pixels: np.ndarray, count: int, axis: int) -> np.ndarray:
    """Darknet's bilinear resize along one axis: the end pixels coincide, and nothing is antialiased."""
    length = pixels.shape[axis]
    if length == count:
        return pixels
    position = np.linspace(0, length - 1, count)
    before = position.astype(int)
    weight = (position - before).astype(np.float32).reshape(-1, *[1] * (2 - axis))
    first = pixels.take(before, axis).astype(np.float32)
    return first + weight * (pixels.take(np.minimum(before + 1, length - 1), axis) - first)


def fit(source: ImageSource, shape: tuple[int, int, int], resize: Resize) -> tuple[np.ndarray, Placement]:
    """An image as a float32 tensor of `shape` with values in 0..1, and where it lies there."""
    pixels = read_image(source)
    height, width, channels = shape
    require(channels in (1, 3), f"an image cannot feed a network of {channels} input channels")
    if channels == 1:
        pixels = np.asarray(Image.fromarray(pixels).convert("L"))[..., None]
    rows, columns = pixels.shape[:2]
    across, down = width, height
    if resize is Resize.LETTERBOX:
        across = max(min(width, columns * height // rows), 1)
        down = max(min(height, rows * width // columns), 1)
    left, top = (width - across) // 2, (height - down) // 2
    tensor = np.full(shape, LETTERBOX_GREY, np.float32)
    resized = _resample(_resample(pixels, down, 0), across, 1)
    tensor[top : top + down, left : left + across] = resized / np.float32(255)
    return tensor, Placement((columns, rows), (left, top), (across, down))
