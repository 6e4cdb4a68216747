"""Figures of spectra, a sample and a fit. They are pyplot's, and leave its settings as they are."""

from typing import TYPE_CHECKING

from galmass.lazy import on_demand

if TYPE_CHECKING:
    from galmass.plots.amplitudes import plot_completeness
    from galmass.plots.fitted import plot_fit
    from galmass.plots.labels import (
        plot_cmd,
        plot_kiel,
        plot_labels,
        plot_metallicity,
        plot_rotation,
    )
    from galmass.plots.planes import plot_indices, plot_selection
    from galmass.plots.sample import plot_distances, plot_sky, plot_velocities
    from galmass.plots.spectrum import plot_spectrum
    from galmass.plots.training import plot_predictions, plot_scatter

__all__ = [
    "plot_cmd",
    "plot_completeness",
    "plot_distances",
    "plot_fit",
    "plot_indices",
    "plot_kiel",
    "plot_labels",
    "plot_metallicity",
    "plot_predictions",
    "plot_rotation",
    "plot_scatter",
    "plot_selection",
    "plot_sky",
    "plot_spectrum",
    "plot_velocities",
]

__getattr__ = on_demand(
    __name__,
    {"plot_completeness": "amplitudes", "plot_spectrum": "spectrum", "plot_fit": "fitted"}
    | dict.fromkeys(["plot_cmd", "plot_kiel", "plot_labels"], "labels")
    | dict.fromkeys(["plot_metallicity", "plot_rotation"], "labels")
    | dict.fromkeys(["plot_predictions", "plot_scatter"], "training")
    | dict.fromkeys(["plot_indices", "plot_selection"], "planes")
    | dict.fromkeys(["plot_distances", "plot_sky", "plot_velocities"], "sample"),
)


def __dir__() -> list[str]:
    return __all__
