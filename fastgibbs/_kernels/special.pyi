from typing import Any

import numpy as np
from numpy.typing import NDArray

def digamma(x: NDArray[Any]) -> NDArray[np.float64]: ...
def gammaln(x: NDArray[Any]) -> NDArray[np.float64]: ...
