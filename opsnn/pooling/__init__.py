"""The pooling family. Maxima and averages are separable, so a launch pools one axis."""

from opsnn.pooling.axis import Axis
from opsnn.pooling.passes import average, average_gradient, largest, largest_with_places

__all__ = ["Axis", "average", "average_gradient", "largest", "largest_with_places"]
