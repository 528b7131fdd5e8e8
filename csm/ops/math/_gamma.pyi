import numpy as np

lgamma: np.ufunc
digamma: np.ufunc
zeta: np.ufunc
polygamma: np.ufunc
igamma: np.ufunc
igammac: np.ufunc
igamma_grad_a: np.ufunc
gamma_sample_grad: np.ufunc
betainc: np.ufunc
