"""Names for the array types that the package passes around."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

# NumPy's stubs widen float64 to other float types in most arithmetic.
Floats: TypeAlias = NDArray[Any]
Ints: TypeAlias = NDArray[np.intp]
Bools: TypeAlias = NDArray[np.bool_]
