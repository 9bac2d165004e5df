"""Collectives on Python objects, which travel as pickles between the job's own ranks."""

import pickle
from typing import Any

from ._groups import ProcessGroup, joined

__all__ = ["all_gather_object", "broadcast_object_list", "gather_object", "scatter_object_list"]

# Each pickles before the ranks meet, so that one that fails leaves the others in a wait that can end.


def _check_list(op: str, team: ProcessGroup, places: list[Any] | None) -> None:
    if places is None or len(places) != team.size():
        found = "None" if places is None else len(places)
        raise ValueError(f"{op}: needs a list with {team.size()} places, not {found}")


def all_gather_object(object_list: list[Any], obj: Any, group: ProcessGroup | None = None) -> None:
    """Sets `object_list[i]` to rank i's object, on every rank."""
    if team := joined("all_gather_object", group):
        _check_list("all_gather_object", team, object_list)
        data = pickle.dumps(obj)
        team._meet("all_gather_object")
        object_list[:] = map(pickle.loads, team._communicator.allgather(data))


def gather_object(
    obj: Any,
    object_gather_list: list[Any] | None = None,
    dst: int | None = None,
    group: ProcessGroup | None = None,
    group_dst: int | None = None,
) -> None:
    """`all_gather_object` to rank `dst` (0) alone, which is the one that needs a list."""
    if team := joined("gather_object", group):
        root = team._place_of("gather_object", 0 if dst is None and group_dst is None else dst, group_dst)
        if team.rank() == root:
            _check_list("gather_object", team, object_gather_list)
        data = pickle.dumps(obj)
        team._meet("gather_object", f"to {root}")
        gathered = team._communicator.gather(data, root)
        if gathered and object_gather_list:
            object_gather_list[:] = map(pickle.loads, gathered)


def broadcast_object_list(
    object_list: list[Any],
    src: int | None = None,
    group: ProcessGroup | None = None,
    device: object = None,
    group_src: int | None = None,
) -> None:
    """Replaces the list's items on each rank by those of rank `src` (0). `device` changes nothing."""
    if team := joined("broadcast_object_list", group):
        root = team._place_of(
            "broadcast_object_list", 0 if src is None and group_src is None else src, group_src
        )
        data = pickle.dumps(object_list) if team.rank() == root else None
        team._meet("broadcast_object_list", f"of {len(object_list)} from {root}")
        data = team._communicator.bcast(data, root)
        if team.rank() != root:
            object_list[:] = pickle.loads(data)


def scatter_object_list(
    scatter_object_output_list: list[Any],
    scatter_object_input_list: list[Any] | None = None,
    src: int | None = None,
    group: ProcessGroup | None = None,
    group_src: int | None = None,
) -> None:
    """Sets the first item of rank i's output list to the i-th of the input list of rank `src` (0)."""
    name = "scatter_object_list"
    if team := joined(name, group):
        root, data = team._place_of(name, 0 if src is None and group_src is None else src, group_src), None
        if team.rank() == root:
            _check_list(name, team, scatter_object_input_list)
            data = list(map(pickle.dumps, scatter_object_input_list or ()))
        team._meet(name, f"from {root}")
        scatter_object_output_list[0] = pickle.loads(team._communicator.scatter(data, root))
