"""Selects the reader of a LAMOST, SDSS or DESI file, by its content."""

from collections.abc import Iterator

from galmass.errors import SpectrumError
from galmass.spectra.batch import Info, Spectrum
from galmass.spectra.formats import desi, lamost, sdss
from galmass.spectra.formats.hdus import HDU, TRUNCATED


def read_survey_file(hdus: Iterator[HDU], info: Info) -> Iterator[Spectrum]:
    """Yield the file's spectra; nothing if it is not a survey's. Only needed HDUs are parsed."""
    primary = next(hdus)
    if sdss.is_image(primary):
        if primary.get("FIBERID") is not None:
            yield sdss.read_spspec(primary, info)
        else:
            yield from sdss.read_spplate([primary, *hdus], info)
    elif lamost.is_image(primary):
        yield lamost.read_image(primary, info)
    elif (second := next(hdus, None)) is None:
        if not primary.shape and primary.get_text("TELESCOP").startswith(("LAMOST", "SDSS")):
            raise SpectrumError(TRUNCATED)
    elif primary.get_text("TELESCOP") == "LAMOST" and second.name.startswith(
        ("COADD_", "B-", "R-")
    ):
        raise SpectrumError(
            "it is a LAMOST medium-resolution spectrum, which misses H-beta, H-gamma and H-delta"
        )
    elif all(name in second.column_names for name in lamost.COLUMNS):
        yield lamost.read_table(primary, second, info)
    elif all(name in second.column_names for name in sdss.COLUMNS):
        yield sdss.read_spec(primary, second, next(hdus, None), info)
    elif sdss.is_astra(primary):
        yield from sdss.read_astra([primary, second, *hdus], info)
    else:
        hdu_by_name = {hdu.name: hdu for hdu in reversed([primary, second, *hdus])}
        if desi.IDENTIFYING_HDUS & hdu_by_name.keys():
            yield from desi.read_spectra(hdu_by_name, info)
