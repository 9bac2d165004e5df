"""The structures and paths of `utils.pytree`."""

import collections
import dataclasses

import pytest

from tapegrad.utils import pytree

Pair = collections.namedtuple("Pair", "left right")


@dataclasses.dataclass
class Box:
    content: object
    label: object = None


pytree.register_dataclass(Box)
TREE = {"a": [1, (2, Box(3))], "b": Pair(4, collections.OrderedDict(c=5))}


def test_a_structure_rebuilds_its_tree():
    leaves, spec = pytree.tree_flatten(TREE)
    assert (leaves, spec.num_leaves, spec.type, spec.context) == ([1, 2, 3, 4, 5], 5, dict, ["a", "b"])
    assert repr(pytree.tree_unflatten(leaves, spec)) == repr(TREE)
    assert {spec} == {pytree.tree_structure(pytree.tree_map(str, TREE))}
    assert pytree.tree_structure({"x": 1, "y": 2}) != pytree.tree_structure({"y": 1, "x": 2})


def test_paths_lead_to_the_leaves():
    paths = pytree.tree_leaves(pytree.tree_map_with_path(lambda path, _: pytree.keystr(path), TREE))
    assert paths == ["['a'][0]", "['a'][1][0]", "['a'][1][1].content", "['b'].left", "['b'].right['c']"]


def test_is_leaf_stops_the_walk_of_every_tree():
    sums = pytree.tree_map(
        lambda a, b: a + b, {"x": [1], "y": 2}, {"y": 3, "x": [4, 5]}, is_leaf=lambda x: type(x) is list
    )
    assert sums == {"x": [1, 4, 5], "y": 5}
    with pytest.raises(ValueError, match="structure"):
        pytree.tree_map(max, [Box(1)], [Box(1, 2)])


def test_the_table_of_nodes_leaves_subclasses_free_to_register():
    nodes = pytree.registered_nodes()
    assert (
        all(kind in nodes for kind in (tuple, list, dict, Pair, Box))
        and type("Own", (dict,), {}) not in nodes
    )
    assert nodes[dict].flatten_fn({"k": 1}) == ([1], ["k"])
