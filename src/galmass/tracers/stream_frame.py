"""The coordinates of the Sagittarius stream, as an astropy frame."""

from typing import Any, ClassVar

import numpy as np
from astropy import coordinates

from galmass.tracers.sagittarius import FROM_ICRS


class SagittariusFrame(coordinates.BaseCoordinateFrame):
    """The heliocentric frame of Belokurov+2014.

    ``Lambda`` is near 0 at the dwarf and rises along the leading arm, and ``B`` is the latitude.
    Proper motions are ``pm_Lambda_cosB`` and ``pm_B``.
    """

    default_representation = coordinates.SphericalRepresentation
    default_differential = coordinates.SphericalCosLatDifferential
    frame_specific_representation_info: ClassVar[dict[Any, Any]] = {
        coordinates.SphericalRepresentation: [
            coordinates.RepresentationMapping("lon", "Lambda"),
            coordinates.RepresentationMapping("lat", "B"),
        ]
    }


for _matrix, _ends in [
    (FROM_ICRS, (coordinates.ICRS, SagittariusFrame)),
    (np.linalg.inv(FROM_ICRS), (SagittariusFrame, coordinates.ICRS)),
]:
    coordinates.StaticMatrixTransform(
        _matrix, *_ends, register_graph=coordinates.frame_transform_graph
    )
