"""Column names whose meaning depends on the survey that the table comes from."""

import re

from galmass.tracers import names
from galmass.tracers.table import Column, RawTable

# VizieR's I/355 gives plain names to the estimates of GSP-Phot, which are wrong for candles.
_GSPPHOT_KEYS = {"teff", "logg", "feh", "dist", "ag"}
_I355_KEYS = {"mcmcgsp", "xpcont", "epochph"}
_DR3_KEY = re.compile(r"gaiae?dr3(?=.)")


def resolve_survey_names(table: RawTable) -> None:
    """Give an alias to each column whose name alone would be misread."""
    keys = {column.key for column in table.columns}
    hidden = []
    for column in table.columns:
        key = column.key
        if _is_gspphot_estimate(column, keys, table):
            column.alias = f"{key}gspphot"
            hidden.append(f'"{column.name}"')
        elif _DR3_KEY.match(key) and _DR3_KEY.sub("gaiadr4", key) in keys:
            column.alias = f"superseded{key}"
        elif key == "class" and "classsc" in keys:  # VizieR's I/358/vclassre
            column.alias = "bestclassname"
        elif (
            key in ("pmra", "pmdec") and "racat" in keys and keys.isdisjoint(names.error_keys(key))
        ):
            column.alias = f"targeting{key}"
            table.notes.append(
                f'"{column.name}" is from SDSS-V targeting and has no errors: not read'
            )
    if hidden:
        table.notes.append(
            f"estimates of Gaia's GSP-Phot, read only if columns= names them: {', '.join(hidden)}"
        )


def _is_gspphot_estimate(column: Column, keys: set[str], table: RawTable) -> bool:
    if column.key not in _GSPPHOT_KEYS:
        return False
    if "gspphot" in column.description.lower().replace("-", ""):
        return True
    # Only VizieR's own spelling counts, and not a column that was joined with its error.
    is_i355 = not keys.isdisjoint(_I355_KEYS) or keys >= {"a0", "plx"}
    has_vizier_name = column.name in ("Teff", "logg", "[Fe/H]", "__Fe_H_", "Dist", "AG")
    has_error = not keys.isdisjoint(names.error_keys(column.key))
    copy_count = sum(other.key == column.key for other in table.columns)
    return is_i355 and has_vizier_name and (not has_error or copy_count > 1)
