from csm.native.core.kernel import Kernel
from csm.native.kernels.epilogue import Epilogue
from csm.native.kernels.narrowing import IntegerLayout

class IntegerProduct(Kernel):
    def __init__(
        self, floats: Kernel, layout: IntegerLayout, epilogue: Epilogue, threads: int
    ) -> None: ...

class IntegerConvolution(IntegerProduct):
    def __init__(
        self,
        floats: Kernel,
        windows: Kernel,
        layout: IntegerLayout,
        epilogue: Epilogue,
        threads: int,
    ) -> None: ...
