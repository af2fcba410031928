"""Coarser levels of a result, as look-up tables over the stored ids."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from segcore._util.arrays import Doubles, Ints, Mask
from segcore.errors import ResultError
from segcore.formats.manifest import LABELS, Manifest, Merges, Regions, Shot
from segcore.formats.shots import ShotHierarchy


@dataclass(frozen=True)
class Region:
    """One row of the manifest's regions."""

    id: int
    colour: tuple[int, int, int]
    first_frame: int
    last_frame: int
    area: int
    """Pixels, summed over all frames."""
    box: tuple[int, int, int, int]
    """Left, top, width and height, over all frames."""


class Level(Mapping[int, Region]):
    """The regions of one level of the hierarchy, by id."""

    def __init__(self, stored: Regions, table: Ints | None) -> None:
        self._stored, self._table = stored, table

    @classmethod
    def of(cls, manifest: Manifest, regions: int | None) -> Self:
        """The level nearest to `regions` a frame in each shot; None is the stored one."""
        return cls(manifest.regions, None if regions is None else _level_table(manifest, regions))

    @cached_property
    def columns(self) -> Regions:
        """All its regions, as arrays."""
        return self._stored if self._table is None else _coarsen(self._stored, self._table)

    def relabel(self, stored_ids: Ints) -> Ints:
        """Take stored ids, in an array of any shape, to this level's."""
        try:
            return stored_ids if self._table is None else self._table.take(stored_ids)
        except IndexError as error:
            raise ResultError("damaged_result", f"{LABELS} belongs to another manifest.") from error

    def __getitem__(self, region: int) -> Region:
        columns = self.columns
        row = int(np.searchsorted(columns.id, region))
        if row == len(self) or columns.id[row] != region:
            raise KeyError(region)
        fields = {name: column[row].tolist() for name, column in columns}
        return Region(colour=tuple(fields.pop("colour")), box=tuple(fields.pop("box")), **fields)

    def __iter__(self) -> Iterator[int]:
        return map(int, self.columns.id)

    def __len__(self) -> int:
        return len(self.columns.id)


def merges_among(shot: ShotHierarchy, present: Mask) -> Merges:
    """The shot's merge order without the ids that have no pixel, grouping the rest as before."""
    heir: dict[int, int] = {}  # The id that stands for a group whose own id has no pixel.
    steps = []
    for step, pair in enumerate(shot.merges.tolist()):
        kept, absorbed = (region if present[region] else heir.get(region) for region in pair)
        if kept is not None and absorbed is not None:
            steps.append((kept, absorbed, step))
        elif absorbed is not None:
            heir[pair[0]] = absorbed
    columns = np.array(steps, np.int32).reshape(-1, 3).T
    regions = shot.merge_regions[columns[2]].astype(np.float64).round(2)
    return Merges(kept=columns[0], absorbed=columns[1], regions=regions)


def _level_table(manifest: Manifest, regions: int) -> Ints:
    """For each stored id, its id at the level nearest to `regions` a frame in its shot."""
    table = np.arange(manifest.regions.id.max(initial=0) + 1, dtype=np.int32)
    for shot in manifest.shots:
        steps = _steps_to(shot, regions)
        table[shot.merges.absorbed[:steps]] = shot.merges.kept[:steps]
    for _ in range(len(table).bit_length()):  # Each round doubles the distance followed.
        further = table[table]
        if np.array_equal(further, table):
            break
        table = further
    return table


def _steps_to(shot: Shot, regions: int) -> int:
    if regions == 1:  # A rounded mean reaches 1 before the last short-lived regions have gone.
        return len(shot.merges.kept)
    counts: Doubles = np.concatenate([[shot.regions], shot.merges.regions])
    return int(np.abs(counts - regions).argmin())


def _coarsen(regions: Regions, table: Ints) -> Regions:
    """The table of the regions that `table` merges the stored ones into."""
    if not len(regions.id):
        return regions
    order = np.argsort(table[regions.id], kind="stable")
    ids, starts = np.unique(table[regions.id][order], return_index=True)
    area, box = regions.area[order], regions.box[order]
    total = np.add.reduceat(area, starts)
    colour = np.add.reduceat(regions.colour[order] * area[:, None], starts) / total[:, None]
    corner = np.minimum.reduceat(box[:, :2], starts)
    far_corner = np.maximum.reduceat(box[:, :2] + box[:, 2:], starts)
    return Regions(
        id=ids,
        colour=colour.round().astype(np.uint8),
        first_frame=np.minimum.reduceat(regions.first_frame[order], starts),
        last_frame=np.maximum.reduceat(regions.last_frame[order], starts),
        area=total,
        box=np.hstack([corner, far_corner - corner]),
    )
