"""A model's circuit, as interpretability uses the word: the parts that matter, and their edges."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from crasp.base.text import counted, shortened, visible
from crasp.network.drawing import draw

INPUT, LOGITS = "input", "logits"
_REPR_LINES = 200


def head_name(layer: int, head: int) -> str:
    return f"a{layer}.h{head}"


def mlp_name(layer: int) -> str:
    return f"m{layer}"


@dataclass(frozen=True, repr=False)
class CircuitGraph:
    """The heads and MLPs that the answers depend on, in order, from "input" to "logits".

    The guard, which only decides on `<error>`, is not part of it.
    """

    computes: Mapping[str, tuple[str, ...]]  # each node, with a line for each value that it writes
    carries: Mapping[tuple[str, str], tuple[str, ...]]  # each edge, with the names of its values

    @property
    def nodes(self) -> list[str]:
        return list(self.computes)

    @property
    def edges(self) -> list[tuple[str, str]]:
        return list(self.carries)

    def to_dict(self) -> dict[str, Any]:
        """The graph as plain lists, ready for JSON."""
        return {
            "nodes": [{"name": name, "computes": list(x)} for name, x in self.computes.items()],
            "edges": [
                {"source": source, "destination": destination, "carries": list(values)}
                for (source, destination), values in self.carries.items()
            ],
        }

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        """The inverse of `to_dict`. Raises ValueError for anything else."""
        try:
            computes = {node["name"]: _texts(node["computes"]) for node in saved["nodes"]}
            carries = {
                (x["source"], x["destination"]): _texts(x["carries"]) for x in saved["edges"]
            }
            order = {name: number for number, name in enumerate(_texts(list(computes)))}
        except (KeyError, TypeError):
            raise ValueError("expected a circuit's nodes and edges") from None
        for source, destination in carries:
            if not order.get(source, len(order)) < order.get(destination, -1):
                edge = shortened(f"{source} -> {destination}")
                raise ValueError(f"the edge {edge} does not go from a node to a later one")
        return cls(computes, carries)

    def to_json(self) -> str:
        return json.dumps(self.to_dict())

    def to_dot(self) -> str:
        """The graph in the language of Graphviz."""
        nodes = [
            f"{_quoted([name])} [label={_quoted([name, *lines])}];"
            for name, lines in self.computes.items()
        ]
        edges = [
            f"{_quoted([source])} -> {_quoted([destination])} [label={_quoted(values)}];"
            for (source, destination), values in self.carries.items()
        ]
        body = "".join(f"  {line}\n" for line in ["node [shape=box];", *nodes, *edges])
        return f"digraph circuit {{\n{body}}}\n"

    def to_svg(self) -> str:
        """A drawing in the colour of the text around it. Of a large graph, it shows a part."""
        return draw(self.computes, self.carries)

    def format(self) -> str:
        """Each node, with what it reads from each earlier one and what it computes."""
        details: dict[str, list[str]] = {name: [] for name in self.computes}
        for (source, destination), values in self.carries.items():
            details[destination].append(f"from {source}" + f": {', '.join(values)}" * bool(values))
        margin, lines = max(map(len, self.computes), default=0), []
        for name, computed in self.computes.items():
            for k, text in enumerate([*details[name], *computed] or [""]):
                lines.append(visible(f"{'' if k else name:{margin}}  {text}").rstrip())
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return self.to_svg()

    def __repr__(self) -> str:
        size = f"{counted(len(self.computes), 'node')}, {counted(len(self.carries), 'edge')}"
        lines = [shortened(line, 200) for line in self.format().splitlines()]
        rest = ["… (format() gives the rest)"] * (len(lines) > _REPR_LINES)
        return "\n".join([f"<crasp.CircuitGraph: {size}>", *lines[:_REPR_LINES], *rest])


def _texts(saved: Any) -> tuple[str, ...]:
    if not isinstance(saved, list) or not all(isinstance(text, str) for text in saved):
        raise TypeError
    return tuple(saved)


def _quoted(lines: Iterable[str]) -> str:
    """Graphviz acts on backslashes and on HTML's entities, even between quotes."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(shortened(line, 1000).translate(escapes) for line in lines) + '"'
