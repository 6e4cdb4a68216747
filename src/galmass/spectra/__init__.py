"""From survey spectra to blue horizontal-branch stars.

In short::

    table = galmass.spectra.classify("lamost/")  # a row for each spectrum
    stars = galmass.spectra.unique_stars(table)
    labels = galmass.spectra.label(bhb_files)  # Teff, logg, FeH, p_BHB
"""

from typing import TYPE_CHECKING

from galmass.lazy import on_demand

if TYPE_CHECKING:
    from galmass.spectra.bands import BANDS
    from galmass.spectra.batch import Spectra
    from galmass.spectra.comparison import Comparison, compare
    from galmass.spectra.gathering import Survey
    from galmass.spectra.measuring import balmer_profiles, classify, label, line_indices
    from galmass.spectra.reading import read
    from galmass.spectra.rotation import disc_or_halo
    from galmass.spectra.slam.estimator import Slam
    from galmass.spectra.slam.model import LabelModel
    from galmass.spectra.slam.report import Training
    from galmass.spectra.slam.storage import load_model
    from galmass.spectra.slam.workflow import train
    from galmass.spectra.survey import classify_survey
    from galmass.spectra.visits import unique_stars

__all__ = [
    "BANDS",
    "Comparison",
    "LabelModel",
    "Slam",
    "Spectra",
    "Survey",
    "Training",
    "balmer_profiles",
    "classify",
    "classify_survey",
    "compare",
    "disc_or_halo",
    "label",
    "line_indices",
    "load_model",
    "read",
    "train",
    "unique_stars",
]

__getattr__ = on_demand(
    __name__,
    {"BANDS": "bands", "Spectra": "batch", "read": "reading", "unique_stars": "visits"}
    | dict.fromkeys(["classify", "label", "line_indices", "balmer_profiles"], "measuring")
    | dict.fromkeys(["Comparison", "compare"], "comparison")
    | {"Survey": "gathering", "classify_survey": "survey", "disc_or_halo": "rotation"}
    | {"Slam": "slam.estimator", "LabelModel": "slam.model", "load_model": "slam.storage"}
    | {"train": "slam.workflow", "Training": "slam.report"},
)


def __dir__() -> list[str]:
    return __all__
