"""The writers of the exports that draw, or that give data to draw with."""

from typing import Any

from segcore.results.exports.coordinates import CoordinatesWriter
from segcore.results.exports.flow import FlowWriter
from segcore.results.exports.render import LinesWriter, RenderWriter
from segcore.results.exports.tracks import TracksWriter
from segcore.results.exports.vectors import SvgWriter
from segcore.results.exports.writer import Writer

STYLED_WRITERS: dict[str, type[Writer[Any]]] = {
    "render": RenderWriter,
    "lines": LinesWriter,
    "flow": FlowWriter,
    "coordinates": CoordinatesWriter,
    "svg": SvgWriter,
    "tracks": TracksWriter,
}
