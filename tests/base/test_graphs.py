"""The walks over graphs, against brute force on random ones."""

import math
from itertools import pairwise, product
from random import Random

import pytest

from crasp.base import graphs


def random_graphs():
    """Each node's successors, and the length of the shortest path between each two nodes."""
    for seed in range(300):
        random = Random(seed)
        nodes = range(random.randint(1, 9))
        moves = [random.choices(nodes, k=random.randint(0, 3)) for _ in nodes]
        far = [[0 if p == q else 1 if q in moves[p] else math.inf for q in nodes] for p in nodes]
        for via, p, q in product(nodes, repeat=3):
            far[p][q] = min(far[p][q], far[p][via] + far[via][q])
        yield random, moves, far


def test_postorder_is_that_of_recursion():
    def recursively(node, done):
        if not any(node is other for other in done):
            for operand in node:
                recursively(operand, done)
            done.append(node)
        return done

    for seed in range(300):
        random, nodes = Random(seed), [[], []]  # Equal nodes are still two nodes.
        for _ in range(random.randint(0, 12)):
            nodes.append(random.choices(nodes, k=random.randint(0, 3)))
        found = graphs.postorder(nodes[-1], iter)
        assert list(map(id, found)) == list(map(id, recursively(nodes[-1], []))), seed


def test_reachable_gives_each_node_once_and_the_nearest_first():
    for random, moves, far in random_graphs():
        roots = random.choices(range(len(moves)), k=random.randint(1, 3))
        distances = [min(far[root][node] for root in roots) for node in range(len(moves))]
        found = graphs.reachable(iter(roots), moves.__getitem__)
        assert sorted(found) == [node for node, d in enumerate(distances) if d < math.inf]
        assert all(distances[p] <= distances[q] for p, q in pairwise(found))


def test_the_branches_of_a_breadth_first_tree_are_shortest_paths():
    for _, moves, far in random_graphs():
        walk = graphs.breadth_first([0], moves.__getitem__)
        tree = {node: (parent, branch) for node, parent, branch in walk}
        assert set(tree) == {node for node, d in enumerate(far[0]) if 0 < d < math.inf}
        for node in [0, *tree]:
            branches, reached = graphs.branches_to(node, tree), 0
            for branch in branches:
                reached = moves[reached][branch]
            assert (reached, len(branches)) == (node, far[0][node])


def test_a_table_is_the_graph_numbered_breadth_first():
    for _, moves, far in random_graphs():
        states, table = graphs.tabulated(0, moves.__getitem__, lambda *sizes: None)
        assert sorted(states) == [node for node, d in enumerate(far[0]) if d < math.inf]
        assert all(far[0][p] <= far[0][q] for p, q in pairwise(states))
        assert [[states[k] for k in row] for row in table] == [moves[state] for state in states]


def test_states_with_one_key_count_as_one():
    found = graphs.tabulated(3, lambda n: [n + 1, n + 3], lambda *sizes: None, lambda n: n % 3)
    assert found == ([3, 4, 5], [[1, 0], [2, 1], [0, 2]])


def test_the_check_on_size_stops_an_endless_table():
    def check(states, transitions):
        if states > 6:
            raise OverflowError(states, transitions)

    with pytest.raises(OverflowError, match=r"\(7, 14\)"):
        graphs.tabulated(1, lambda n: [2 * n, 2 * n + 1], check)


def test_components_are_the_nodes_that_reach_each_other():
    for _, moves, far in random_graphs():
        nodes = [node for node, d in enumerate(far[0]) if d < math.inf]
        expected = {tuple(q for q in nodes if far[p][q] + far[q][p] < math.inf) for p in nodes}
        found = graphs.components(moves)
        assert sorted(map(tuple, found)) == sorted(expected)
        place = {node: k for k, component in enumerate(found) for node in component}
        assert all(place[p] <= place[q] for p in nodes for q in moves[p])


def test_no_walk_recurses():
    size, chain = 20_000, ()
    for _ in range(size):
        chain = (chain,)
    assert sum(1 for _ in graphs.postorder(chain, iter)) == size + 1
    ring = [[(k + 1) % size] for k in range(size)]
    assert graphs.components(ring) == [graphs.reachable([0], ring.__getitem__)] == [[*range(size)]]
