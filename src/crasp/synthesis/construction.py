"""Writing the program that tracks an automaton.

The components are taken in order, and each gets counters until its states can be told from all
others. Sinks are left out of that: one count of the moves into a sink overrides whatever the other
counters do there. Every formula is true or false only where it has to be.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import islice

import numpy as np

from crasp.base.arrays import Flags, flags_of, mask_of
from crasp.base.errors import RegexError
from crasp.base.graphs import reachable
from crasp.base.progress import Task
from crasp.language.names import NEXT_EOS, next_name
from crasp.program import Program
from crasp.synthesis.cover import MANY, exact_kinds, separates
from crasp.synthesis.draft import Draft
from crasp.synthesis.features import Feature, Formula
from crasp.synthesis.refinement import LabelWeights, Refinement, Round, size, split
from crasp.synthesis.tracker import Tracker

MAX_MOVES = 60_000
MAX_TABLE = 2_000_000  # moves × features
_FORESEEN = 60  # loops
_COMPARED = 200_000  # states × solutions, up to which the most telling solution is looked for


def synthesize(tracker: Tracker, comment: str, generator: bool) -> Program:
    if len(tracker.origins) * len(tracker.letters) > MAX_MOVES:
        raise _too_large(f"{MAX_MOVES:,} moves")
    synthesis = _Synthesis(tracker)
    draft, moves = synthesis.draft, tracker.graph.moves
    components = [x for x in tracker.components if x[0] not in tracker.sinks]
    loops, done = [len(x) > 1 or x[0] in moves[x[0]] for x in components], 0
    all_loops, first = sum(loops), len(draft.features)
    with Task("writing the program", len(components)) as task:
        for component, is_loop in task.counting(zip(components, loops, strict=True)):
            synthesis.track(component)
            # Many loops that each took counters show what the others are going to take.
            done += is_loop
            foreseen = first + (len(draft.features) - first) * all_loops / max(done, 1)
            if done >= _FORESEEN and draft.size * foreseen > 1.05 * MAX_TABLE:
                raise _too_large(f"{MAX_TABLE:,} moves × counters")
    return synthesis.draft.program(comment, synthesis.outputs(generator))


def _too_large(limit: str) -> RegexError:
    return RegexError(
        f"the language is definable, but writing its program passes the limit of {limit}"
    )


def _size_after(classes: dict[int, int], values: dict[int, int]) -> int:
    """How many classes `split` would give."""
    return len(set(zip(classes.values(), map(values.__getitem__, classes), strict=True)))


class _Synthesis:
    def __init__(self, tracker: Tracker) -> None:
        self.tracker, self.draft = tracker, Draft(tracker)
        self.everywhere = (1 << self.draft.size - 1) - 1
        self.start = self.everywhere + 1  # position 0
        self.live = self.everywhere & ~self.leaving(tracker.sinks)
        self._tracked = self._arrived = 0  # the moves out of the components so far, and into them
        self._parents: dict[int, set[int]] = defaultdict(set)
        for state, row in enumerate(tracker.graph.moves):
            for target in row:
                self._parents[target].add(state)

    def leaving(self, states: Iterable[int]) -> int:
        return mask_of(self._flags(states)[self.draft.sources])

    def reaching(self, states: Iterable[int]) -> int:
        return mask_of(self._flags(states)[self.draft.targets])

    def track(self, component: list[int]) -> None:
        draft, sinks = self.draft, self.tracker.sinks
        inside, arriving = self.leaving(component), self.reaching(component)
        refinement = Refinement(self.tracker, component) if len(component) > 1 else None
        # The later rounds can take long, and are often not needed.
        later = (
            ((r, self._chosen(refinement, r)) for r in refinement.rounds())
            if refinement
            else iter(())
        )
        rounds = list(islice(later, 1))
        for round, solutions in rounds:
            for weights in solutions:
                self._plain_height(round, weights)
        self._tracked, self._arrived = self._tracked | inside, self._arrived | arriving
        if self._identified(inside):
            return
        if draft.size * len(draft.features) > MAX_TABLE:
            raise _too_large(f"{MAX_TABLE:,} moves × counters")

        name, place = self._called(component[0])
        upstream = self.reaching(reachable(component, self._parents.__getitem__))
        cared = ~self.reaching(sinks)
        if component[0]:
            onward = reachable(component, self.tracker.graph.moves.__getitem__)
            outside = self.live & cared & ~self.leaving(onward)
            into = outside & self.reaching(onward)
            if formula := draft.cover(into, outside & ~into):
                self._flag(f"Reach_{name}", f"reaches {place}, or a later one", formula)
            else:
                formula = self._cover(arriving & ~inside, outside & ~into)
                self._flag(f"Enter_{name}", f"enters {place}", formula)
        for round, solutions in [*rounds, *later]:
            for weights in solutions:
                assert refinement is not None
                self._height(refinement.values(round, weights), place, upstream)
        if (exits := inside & cared & ~arriving) and not self._identified(inside):
            self._flag(f"Leave_{name}", f"leaves {place}", self._cover(exits, upstream))
        if not self._identified(inside):
            formula = self._cover(self._tracked & cared & ~self._arrived, self._arrived)
            self._flag(f"Past_{name}", f"goes to a stage that is listed after {place}", formula)

    def outputs(self, generator: bool) -> dict[str, Formula]:
        tracker, language = self.tracker, self.tracker.language
        moves = zip(self.draft.sources.tolist(), range(self.draft.size - 1), strict=True)
        arrivals = [*(tracker.arrival(q, k % len(tracker.letters)) for q, k in moves), 0]

        def where(holds: Sequence[bool]) -> int:
            return mask_of(np.array(holds)[arrivals])

        sinks = sorted(tracker.sinks, key=tracker.sinks.__getitem__)
        if not generator:
            self._sink_flags(sinks)
            accepting = where(language.accepting)
            return {"Y": self._cover(accepting, (self.everywhere | self.start) & ~accepting)}

        # A generator never makes a move after which no word can be finished.
        alive = [language.accepting[q] or set(row) != {q} for q, row in enumerate(language.moves)]
        made = where(alive) | self.start
        for sink in (sink for sink in sinks if tracker.sinks[sink]):
            self._sink_flag(sink, made & self.live)
        tokens = {
            next_name(symbol): [alive[row[code]] for row in language.moves]
            for code, symbol in enumerate(language.symbols)
        }
        masks = {
            name: where(holds) for name, holds in {**tokens, NEXT_EOS: language.accepting}.items()
        }
        covered = cache(lambda mask: self._cover(made & mask, made & ~mask))
        return {name: covered(mask) for name, mask in masks.items()}

    def _sink_flags(self, sinks: list[int]) -> None:
        """The second sink's count must stay at 0 in the first."""
        cared = self.live
        for sink in sinks:
            self._sink_flag(sink, cared)
            cared |= self.leaving([sink])

    def _sink_flag(self, sink: int, cared: int) -> None:
        if into := cared & self.reaching([sink]):
            formula = self._cover(into, cared & ~into)
            if self.tracker.sinks[sink]:
                self._flag("Done", "every longer word is accepted", formula)
            else:
                self._flag("V", "a violation: no longer word is accepted", formula)

    def _flag(self, name: str, comment: str, formula: Formula) -> None:
        holds = self.draft.boolean(name, comment, formula)
        counted = f"times that {name} held" if holds.needs != formula.needs else comment
        self.draft.counter(f"C_{name}", counted, [(1, holds)])

    def _cover(self, on: int, off: int) -> Formula:
        formula = self.draft.cover(on, off)
        assert formula is not None, "the states that came before can all be told apart"
        return formula

    def _identified(self, moves: int) -> bool:
        """Whether the features tell each of these moves from every other outside the sinks."""
        if moves.bit_count() > MANY:
            moves &= ~self._plainly_identified()
        while moves:
            move = moves & -moves
            if not separates(self.draft.features, move, self.live & ~move):
                return False
            moves ^= move
        return True

    def _plainly_identified(self) -> int:
        """The moves at which the features that are known exactly have values that no other has."""
        live = np.flatnonzero(flags_of(self.live, self.draft.size))
        *_, (_, kinds) = exact_kinds(self.draft.features, live)
        alone = np.zeros(self.draft.size, bool)
        alone[live] = np.bincount(kinds)[kinds] == 1
        return mask_of(alone)

    def _chosen(self, refinement: Refinement, round: Round) -> list[LabelWeights]:
        """Few solutions that split the classes as far as all of them do."""
        classes, chosen = refinement.classes, []
        # Neighbours split much the same classes, so each batch is spread over all the solutions.
        stride = -(-len(round.solutions) // max(_COMPARED // len(classes), 1))
        batches = (round.solutions[start::stride] for start in reversed(range(stride)))
        while size(classes) < round.classes:
            batch = next(batches)
            options = [(weights, refinement.values(round, weights)) for weights in batch]
            while options:
                sizes = [_size_after(classes, values) for _, values in options]
                weights, values = options[sizes.index(max(sizes))]
                before = size(classes)
                if options := [o for o, k in zip(options, sizes, strict=True) if k > before]:
                    options.remove((weights, values))
                    classes = split(classes, values)
                    chosen.append(weights)
        return [w if w[min(w)] > 0 else {k: -v for k, v in w.items()} for w in chosen]

    def _plain_height(self, round: Round, weights: LabelWeights) -> None:
        """If the weights depend only on the letter, offer them as a count over the whole word."""
        pairs = {(letter, weights.get(label, 0)) for (_, letter), label in round.labels.items()}
        if len(pairs) == len(dict(pairs)):
            terms = [
                (weight, self.draft.tests[letter]) for letter, weight in sorted(pairs) if weight
            ]
            self.draft.counter("H", "a height, which stays bounded in a loop", terms)

    def _height(self, values: dict[int, int], place: str, upstream: int) -> None:
        """A counter that has these values in the component, and is 0 on the way there."""
        draft, heights = self.draft, np.zeros(len(self.tracker.origins), object)
        heights[list(values)] = list(values.values())
        steps = heights[draft.targets] - heights[draft.sources]
        arriving, terms = self.reaching(values), list[tuple[int, Feature]]()
        for step in sorted(set(steps[self._flags(values)[draft.targets]]) - {0}):
            on = arriving & mask_of(steps == step)
            name = ("Up" if step > 0 else "Down") + (str(abs(step)) if abs(step) > 1 else "")
            comment = f"{'raises' if step > 0 else 'lowers'} the height in {place}"
            terms.append((step, draft.boolean(name, comment, self._cover(on, upstream & ~on))))
        draft.counter("H", f"a height that tells apart states of {place}", terms)

    def _called(self, state: int) -> tuple[str, str]:
        """A component by the shortest word that leads to it: for a name, and for a comment."""
        word = self.tracker.graph.word(state)
        if not word:
            return "start", "the first stage"
        shown = self.tracker.language.quoted(word, 24)
        name = shown[1:-1] if re.fullmatch(r'"\w{1,10}"', shown, re.ASCII) else str(state)
        return name, f"the stage after {shown}"

    def _flags(self, states: Iterable[int]) -> Flags:
        flags = np.zeros(len(self.tracker.origins), bool)
        flags[list(states)] = True
        return flags
