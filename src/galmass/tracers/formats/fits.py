"""FITS tables."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import IO, Any

from galmass.errors import CatalogError
from galmass.tracers.formats import desi
from galmass.tracers.formats.choice import NameTest, choose_table
from galmass.tracers.formats.limits import check_declared_size
from galmass.tracers.memory import from_hdu
from galmass.tracers.sky_frames import apply_keywords
from galmass.tracers.table import Column, RawTable


def read_fits(
    file: IO[bytes], is_known: NameTest, named: set[str], fetch: Callable[[str], list[Column]]
) -> RawTable:
    """Read the tables of one length side by side.

    Args:
        named: The keys of the columns that the user named.
        fetch: As in `RawTable`, for a file of DESI.
    """
    from astropy.io import fits

    with fits.open(file, memmap=False, character_as_bytes=True) as hdus:
        tables = []
        for hdu in hdus:
            if isinstance(hdu, fits.BinTableHDU | fits.TableHDU):
                check_declared_size(file, hdu.header["NAXIS2"], hdu.header["NAXIS1"])
                tables.append(hdu)
        if desi.is_desi_file(tables):
            return replace(desi.read_desi(file, tables, named), fetch=fetch)

        groups = _group_by_length(hdus, tables)
        names = {
            label: [name for hdu in group for name in hdu.columns.names]
            for label, group in groups.items()
        }
        label, notes = choose_table(names, is_known)
        if not names[label]:
            raise CatalogError("its table has no columns")
        parts = [from_hdu(hdu) for hdu in groups[label]]
        frames = {part.frame for part in parts} - {None}
        if len(frames) > 1:
            raise CatalogError(f"the headers of {label} state different coordinate frames")
        table = RawTable(
            [column for part in parts for column in part.columns],
            parts[0].index,
            notes,
            frame=frames.pop() if frames else None,
            error_hint=max(part.error_hint for part in parts),
            velocity_system=max(part.velocity_system for part in parts),
        )
        apply_keywords(table, hdus[0].header)
        return table


def _group_by_length(hdus: Any, tables: list[Any]) -> dict[str, list[Any]]:
    """The keys name the HDUs of each group, for a message."""
    groups = defaultdict(list)
    for hdu in tables:
        groups[hdu.header["NAXIS2"]].append(hdu)
    return {
        " and ".join(f"HDU {hdus.index(hdu)} {hdu.name}".strip() for hdu in group): group
        for group in groups.values()
    }
