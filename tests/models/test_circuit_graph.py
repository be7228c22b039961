"""A circuit's graph as text, JSON, Graphviz and SVG."""

import json
from xml.etree import ElementTree

import pytest

import crasp
from crasp.network.drawing import MAX_NODES

AWKWARD = '</text><b>&lt; "\\N\x1b'
GRAPH = crasp.CircuitGraph(
    {"input": ("Q_a",), "a0.h1": ("C = #Q_a",), "m0": (AWKWARD, "Y"), "logits": ()},
    {
        ("input", "a0.h1"): ("Q_a",),
        ("input", "m0"): (),
        ("a0.h1", "m0"): ("C",),
        ("m0", "logits"): (AWKWARD, "Y"),
    },
)


def texts(graph):
    return [x.text for x in ElementTree.fromstring(graph._repr_html_()).iterfind(".//{*}text")]


def test_json_keeps_the_order():
    again = crasp.CircuitGraph.from_dict(json.loads(GRAPH.to_json()))
    assert (again, again.nodes, again.edges) == (GRAPH, GRAPH.nodes, GRAPH.edges)


@pytest.mark.parametrize(
    "changes",
    [
        {"nodes": None},
        {"nodes": [{"name": 1, "computes": []}], "edges": []},
        {"nodes": [{"name": "input", "computes": "text"}], "edges": []},
        {"edges": [{"source": "m0"}]},
        {"edges": [{"source": "m0", "destination": "m9", "carries": []}]},
        {"edges": [{"source": "m0", "destination": "input", "carries": []}]},
    ],
)
def test_what_is_not_a_graph_is_refused(changes):
    with pytest.raises(ValueError, match="edge"):
        crasp.CircuitGraph.from_dict(GRAPH.to_dict() | changes)


def test_the_repr_says_what_each_node_reads_and_computes():
    assert repr(GRAPH).splitlines()[:6] == [
        "<crasp.CircuitGraph: 4 nodes, 4 edges>",
        "input   Q_a",
        "a0.h1   from input: Q_a",
        "        C = #Q_a",
        "m0      from input",
        "        from a0.h1: C",
    ]


def test_names_stay_text():
    assert "\x1b" not in repr(GRAPH)
    assert AWKWARD.replace("\x1b", r"\x1b") in texts(GRAPH)
    assert r'"m0" -> "logits" [label="</text><b>&amp;lt; \"\\N\\x1b\nY"];' in GRAPH.to_dot()


def test_a_large_graph_is_shown_in_part():
    names = [*(f"m{k}" for k in range(300)), "logits"]
    edges = {(x, y): ("x" * 99,) * 9 for k, y in enumerate(names) for x in names[k // 2 : k]}
    graph = crasp.CircuitGraph(dict.fromkeys(names, ("y" * 500,) * 50), edges)
    shown = texts(graph)
    assert "logits" in shown
    assert shown[-1].startswith(f"Shown: {MAX_NODES} of 301 nodes")
    assert len(graph.to_svg()) < 1_000_000
    assert len(repr(graph)) < 50_000
