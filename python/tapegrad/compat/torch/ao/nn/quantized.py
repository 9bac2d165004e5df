"""Arithmetic as a layer, which a quantizer could watch."""

import tapegrad as tg

__all__ = ["FloatFunctional"]


class FloatFunctional(tg.nn.Module):
    """Its methods are the plain ops."""

    add = add_scalar = staticmethod(tg.add)
    mul = mul_scalar = staticmethod(tg.mul)
    cat, matmul = staticmethod(tg.cat), staticmethod(tg.matmul)

    def add_relu(self, x: tg.Var, y: tg.Var) -> tg.Var:
        return (x + y).relu()
