"""The type of NumPy's arrays, whose shapes comments give."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
