"""The one tree walker, and the classes that are registered with it."""

from collections import OrderedDict, namedtuple

import pytest

import tapegrad as tg
from tapegrad.utils import pytree
from tapegrad.utils.checkpoint import checkpoint

Pair = namedtuple("Pair", "first second")


class Affine:
    def __init__(self, scale, shift, name="plain"):
        assert scale is not ...
        self.scale, self.shift, self.name = scale, shift, name

    def __call__(self, x):
        return (self.scale * x + self.shift).sum()


pytree.register_pytree_node(
    Affine, lambda a: ((a.scale, a.shift), a.name), lambda parts, name: Affine(*parts, name)
)


def test_a_tree_is_taken_apart_and_put_together():
    leaves, structure = pytree.tree_flatten(
        OrderedDict(a=[1, Pair(2, None)], b=Affine(3, Affine(4, 5), "outer"))
    )
    assert leaves == [1, 2, None, 3, 4, 5]
    tree = pytree.tree_unflatten(range(6), structure)
    assert type(tree) is OrderedDict and tree["a"] == [0, Pair(1, 2)]
    assert (tree["b"].name, tree["b"].scale, tree["b"].shift.shift) == ("outer", 3, 5)
    assert pytree.tree_flatten(tree)[1] == structure
    assert pytree.tree_flatten(Affine(1, 2, "one"))[1] != pytree.tree_flatten(Affine(1, 2, "other"))[1]
    with pytest.raises(ValueError, match="got 1 leaves for a structure that has 6"):
        pytree.tree_unflatten([0], structure)


def test_other_trees_follow_the_first_and_may_go_deeper():
    assert pytree.tree_map(Pair, {"a": 1, "b": 2}, {"b": [3], "a": 4}) == {"a": (1, 4), "b": (2, [3])}
    assert pytree.tree_map(max, Affine(1, 4), Affine(3, 2)).scale == 3
    for other in (Affine(1, 2, "other"), (1, 2), 1):
        with pytest.raises(
            ValueError, match=r"tree_map: another tree has the structure .*Affine\('plain', \[\*, \*\]\)"
        ):
            pytree.tree_map(max, Affine(1, 2), other)


def test_the_transforms_go_through_a_registered_class():
    x, layer = tg.tensor([1.0, 2.0]), Affine(tg.ones(2), tg.zeros(2), "mine")
    slopes = tg.func.grad(lambda layer: layer(x))(layer)
    assert (slopes.name, slopes.scale.tolist(), slopes.shift.tolist()) == ("mine", [1, 2], [1, 1])
    assert tg.vmap(lambda layer: layer(x))(layer).tolist() == [3, 3]
    assert tg.vmap(lambda layer: layer(x), in_dims=(Affine(0, None, "mine"),))(layer).tolist() == [3, 3]
    assert tg.func.jvp(lambda layer: layer(x), (layer,), (slopes,))[1].item() == 7
    layer.scale.requires_grad_()
    checkpoint(lambda layer: layer(x), layer).backward()
    assert layer.scale.grad.tolist() == [1, 2]


def test_a_class_is_registered_once():
    for kind in (Affine, list):
        with pytest.raises(ValueError, match="already registered"):
            pytree.register_pytree_node(kind, list, list)
    with pytest.raises(TypeError, match="takes a class and two functions"):
        pytree.register_pytree_node(Affine(1, 2), list, list)
