import numpy as np

bessel_j: np.ufunc
bessel_y: np.ufunc
scaled_bessel_i: np.ufunc
scaled_bessel_k: np.ufunc
ndtri: np.ufunc
dawsn: np.ufunc
expint: np.ufunc
fresnel: np.ufunc
spence: np.ufunc
