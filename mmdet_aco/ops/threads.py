"""Keeping numpy's threads out of a network's way."""

import numpy  # noqa: F401  The controller sees only the libraries that are loaded.
from threadpoolctl import ThreadpoolController

# A decorator for small matrix products between a network's passes. BLAS's threads would spin on after each,
# on the cores that the network needs next.
one_blas_thread = ThreadpoolController().wrap(limits=1, user_api="blas")
