"""Walks over graphs. None recurses, as generated programs are thousands of levels deep."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from crasp.base.deadline import check_time

T = TypeVar("T")


def postorder(root: T, operands: Callable[[T], Iterable[T]]) -> Iterator[T]:
    """Each object under `root` once, from left to right, operands before their users."""
    seen = {id(root)}
    stack = [(root, iter(operands(root)))]
    while stack:
        for operand in stack[-1][1]:
            if id(operand) not in seen:
                seen.add(id(operand))
                stack.append((operand, iter(operands(operand))))
                break
        else:
            yield stack.pop()[0]


def breadth_first(
    roots: Iterable[T], successors: Callable[[T], Iterable[T]]
) -> Iterator[tuple[T, T, int]]:
    """Each further node that the roots lead to, its parent, and which of its successors it is."""
    queue = list(dict.fromkeys(roots))
    seen = set(queue)
    for parent in queue:
        for branch, node in enumerate(successors(parent)):
            if node not in seen:
                seen.add(node)
                queue.append(node)
                yield node, parent, branch


def reachable(roots: Iterable[T], successors: Callable[[T], Iterable[T]]) -> list[T]:
    """The roots and all that they lead to, nearest first."""
    found = list(dict.fromkeys(roots))
    seen = set(found)
    for node in found:
        for successor in successors(node):
            if successor not in seen:
                seen.add(successor)
                found.append(successor)
    return found


def branches_to(node: T, tree: Mapping[T, tuple[T, int]]) -> list[int]:
    """The way from the root to a node, in a tree that gives each one's parent and branch."""
    branches = []
    while node in tree:
        node, branch = tree[node]
        branches.append(branch)
    return branches[::-1]


def tabulated(
    start: T,
    successors: Callable[[T], Iterable[T]],
    check_size: Callable[[int, int], None],
    key: Callable[[T], Any] | None = None,
) -> tuple[list[T], list[list[int]]]:
    """The states that `start` leads to, numbered breadth first, and their transition table.

    States with one `key` count as one. `check_size` is given the number of states and of
    transitions so far, and raises to stop.
    """
    found, numbers, table = [start], {key(start) if key else start: 0}, []
    for state in found:
        row = []
        for successor in successors(state):
            row.append(numbers.setdefault(key(successor) if key else successor, len(found)))
            if row[-1] == len(found):
                found.append(successor)
        table.append(row)
        check_time()
        check_size(len(found), len(found) * len(row))
    return found, table


def components(moves: Sequence[Sequence[int]]) -> list[list[int]]:
    """The strongly connected components, each before those it leads to, by Tarjan's method."""
    found, lowest, open_states = [], {0: 0}, [0]
    stack = [(0, 0, iter(moves[0]))]
    while stack:
        state, place, targets = stack[-1]
        for target in targets:
            if target not in lowest:
                lowest[target] = len(open_states)
                stack.append((target, len(open_states), iter(moves[target])))
                open_states.append(target)
                break
            lowest[state] = min(lowest[state], lowest[target])
        else:
            stack.pop()
            if lowest[state] == place:
                found.append(sorted(open_states[place:]))
                lowest.update(dict.fromkeys(found[-1], len(moves)))
                del open_states[place:]
            else:
                lowest[stack[-1][0]] = min(lowest[stack[-1][0]], lowest[state])
    return found[::-1]
