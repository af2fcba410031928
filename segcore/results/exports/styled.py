"""The writers of the exports that draw, or that give data to draw with."""

from typing import Any

from segcore.results.exports.render import RenderWriter
from segcore.results.exports.tracks import TracksWriter
from segcore.results.exports.vectors import SvgWriter
from segcore.results.exports.writer import Writer

STYLED_WRITERS: dict[str, type[Writer[Any]]] = {
    "render": RenderWriter,
    "svg": SvgWriter,
    "tracks": TracksWriter,
}
