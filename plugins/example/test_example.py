from qcore_example.backend import FoggyBackend
from qcore_example.encoder import ProductsEncoder

import qcore.testing


def test_both_parts_conform():
    qcore.testing.check(ProductsEncoder())
    qcore.testing.check(FoggyBackend())
