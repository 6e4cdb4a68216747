"""Which of a file's several tables holds the catalog."""

from collections.abc import Callable, Iterable, Mapping

from galmass.errors import CatalogError

type NameTest = Callable[[str], bool]
"""Whether a word is the name of a column that can be used."""


def choose_table(
    names_by_table: Mapping[str, Iterable[str]], is_known: NameTest
) -> tuple[str, list[str]]:
    """The table with the most known column names, if every other has under half as many.

    Returns:
        Its key in `names_by_table`, and a note on the others if there are any.
    """
    if not names_by_table:
        raise CatalogError("it holds no table")
    counts = {table: sum(map(is_known, names)) for table, names in names_by_table.items()}
    best, *rivals = [table for table, count in counts.items() if 2 * count >= max(counts.values())]
    if rivals:
        raise CatalogError(
            f"it holds {len(rivals) + 1} tables that could be the catalog: "
            f"{', '.join([best, *rivals][:10])}. Save one alone, or load it and pass it in memory"
        )
    others = [table for table in counts if table != best]
    return best, [f"read from {best}, and not from {', '.join(others[:10])}"] if others else []
