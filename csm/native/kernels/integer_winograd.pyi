from csm.dtypes import Array
from csm.native.core.kernel import Pool
from csm.native.kernels.winograd import Winograd

def narrow_filter(weights: Array, pool: Pool) -> Array: ...

class IntegerWinograd(Winograd): ...
