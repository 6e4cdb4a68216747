"""From a survey's table to a clean sample of halo tracers.

sample = galmass.tracers.select("survey.fits", tracer="bhb")
print(sample)  # what each cut removed
fit = galmass.fit_mass(sample)
"""

from typing import TYPE_CHECKING

from galmass.lazy import on_demand
from galmass.tracers import bhb, cuts, rr_lyrae
from galmass.tracers.bhb.reading import BHB
from galmass.tracers.catalog import Catalog, read_catalog
from galmass.tracers.density import Density
from galmass.tracers.dust import extinction
from galmass.tracers.local_volume import globular_clusters, satellites
from galmass.tracers.members import satellite_of
from galmass.tracers.rr_lyrae.reading import RRLyrae
from galmass.tracers.sagittarius import coordinates as sagittarius_coordinates
from galmass.tracers.sample import Sample, select
from galmass.tracers.selection import Selection

if TYPE_CHECKING:
    from galmass.tracers.stream_frame import SagittariusFrame

__all__ = [
    "BHB",
    "Catalog",
    "Density",
    "RRLyrae",
    "SagittariusFrame",
    "Sample",
    "Selection",
    "bhb",
    "cuts",
    "extinction",
    "globular_clusters",
    "read_catalog",
    "rr_lyrae",
    "sagittarius_coordinates",
    "satellite_of",
    "satellites",
    "select",
]

# Defining the frame loads astropy.coordinates and adds to its graph, so it waits to be asked for.
__getattr__ = on_demand(__name__, {"SagittariusFrame": "stream_frame"})
