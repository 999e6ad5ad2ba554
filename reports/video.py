"""Video files: captions, encoding and writing."""

import io
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePath

from PIL import Image, ImageDraw, ImageFont

from echelon.core.errors import InputError
from echelon.core.storage import Location, Where, is_file, locate, write
from echelon.envs.footage import Line

PAPER = "#ffffff"
INK = "#22272e"
# In pixels.
_LINE_HEIGHT = 22
_MARGIN = 8
_TOP_MARGIN = 6
_LEAST_WIDTH = 456  # that a caption needs

_LAST_FRAME_SECONDS = 1.5


@dataclass(frozen=True)
class Film:
    """The frames of a video. The last one is held for a moment."""

    frames: Sequence[Image.Image]
    rate: int  # frames a second

    @property
    def milliseconds(self) -> list[int]:
        return [1000 // self.rate] * (len(self.frames) - 1) + [int(1000 * _LAST_FRAME_SECONDS)]


def captioned(picture: Image.Image, lines: Sequence[Line]) -> Image.Image:
    """Returns the picture below its caption, with each line's last part at the right. H.264 needs even sides."""
    top = _LINE_HEIGHT * len(lines) + _MARGIN
    width = max(picture.width, _LEAST_WIDTH)
    height = picture.height + top
    frame = Image.new("RGB", (width + width % 2, height + height % 2), PAPER)
    frame.paste(picture, ((width - picture.width) // 2, top))
    for number, line in enumerate(lines):
        left = _MARGIN
        for position, (text, colour) in enumerate(line, 1):
            mask = _lettering(text)
            x = width - _MARGIN - mask.width if position == len(line) else left
            frame.paste(colour, (x, _TOP_MARGIN + _LINE_HEIGHT * number), mask)
            left += mask.width + 2 * _MARGIN
    return frame


@cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(15)


def _lettering(text: str) -> Image.Image:
    mask = Image.new("L", (int(_font().getlength(text)) + 1, _LINE_HEIGHT))
    ImageDraw.Draw(mask).text((0, 0), text, 255, _font())
    return mask


def destination(file: Where) -> Location:
    """Returns where a video will go. Refuses a file that could not be written, so that no work is wasted."""
    path = locate(file)
    if _suffix(path) not in _ENCODERS:
        raise InputError(f"a video needs a name that ends in one of {', '.join(_ENCODERS)}, and {path} does not")
    with _refusing(path):
        if path.is_dir():
            raise IsADirectoryError("it is a folder")
        if isinstance(path, Path):
            if is_file(path) and not os.access(path, os.W_OK):
                raise PermissionError("it is read-only")
            nearest_folder = next(folder for folder in path.absolute().parents if folder.exists())
            tempfile.TemporaryFile(dir=nearest_folder).close()
    return path


def save(film: Film, path: Location) -> None:
    sink = io.BytesIO()
    _ENCODERS[_suffix(path)](film, sink)
    with _refusing(path):
        write(path, sink.getvalue(), durable=False)


@contextmanager
def _refusing(path: Location) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


def _suffix(path: Location) -> str:
    return PurePath(path.name).suffix.lower()


def _gif(film: Film, sink: io.BytesIO) -> None:
    """Encodes all frames with one palette, taken from a few of them, so that only what moves is stored."""
    samples = [*film.frames[:: len(film.frames) // 4 + 1], film.frames[-1]]
    width, height = film.frames[0].size
    sheet = Image.new("RGB", (width, height * len(samples)))
    for number, sample in enumerate(samples):
        sheet.paste(sample, (0, height * number))
    palette = sheet.quantize(127, Image.Quantize.FASTOCTREE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in film.frames)
    first.save(sink, "GIF", save_all=True, append_images=rest, duration=film.milliseconds, loop=0)


def _webp(film: Film, sink: io.BytesIO) -> None:
    first, *rest = film.frames
    first.save(sink, "WEBP", save_all=True, append_images=rest, duration=film.milliseconds, lossless=True, method=0)


def _mp4(film: Film, sink: io.BytesIO) -> None:
    import av

    with av.open(sink, "w", "mp4") as container:
        stream = container.add_stream("h264", film.rate, {"preset": "veryfast", "crf": "20"})
        stream.cctx.width, stream.cctx.height = film.frames[0].size
        stream.cctx.pix_fmt = "yuv420p"
        held = [film.frames[-1]] * int(film.rate * _LAST_FRAME_SECONDS)
        for frame in [*film.frames, *held]:
            container.mux(stream.encode(av.VideoFrame.from_image(frame)))
        container.mux(stream.encode())


_ENCODERS: dict[str, Callable[[Film, io.BytesIO], None]] = {".mp4": _mp4, ".gif": _gif, ".webp": _webp}
