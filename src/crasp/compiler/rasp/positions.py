"""What every RASP model works out first: each position's index, and whether the input is sound.

The rotary embedding gives only distances, so the index is read as the distance to BOS. One head
attends to just BOS and EOS, with values 1 and −1, and BOS scores slope·i against EOS's 0. The
result is tanh(slope·i / 2), which for a small slope is so nearly linear that rounding gives i.
"""

from __future__ import annotations

import math

import numpy as np

from crasp.base.linear import weighted
from crasp.circuit.forms import plus, single
from crasp.circuit.signals import Neuron, SelectorHead, read_by
from crasp.compiler.rasp.builder import Int
from crasp.compiler.rasp.values import Converter

MAX_LENGTH = 2048


class Positions:
    """A position is `ignored` if it is a special token or cannot be part of a good input.

    A special token has the first index, so that every value has its range at every position.
    The `alarms` are neurons that are 0 unless the input or the arithmetic is unsound.
    """

    def __init__(self, converter: Converter, max_length: int) -> None:
        builder = converter.builder
        self.max_length, special = max_length, builder.special
        one, self.bos = Int.of(1), special["BOS"]
        # The cubic term of tanh then moves a position by at most 1/8.
        halvings = math.ceil(math.log2((max_length + 1) ** 1.5 / math.sqrt(1.5)))
        # The other keys get the offset, as adding one to so small a score would round it.
        head = SelectorHead(
            ((one.form, (self.bos + special["EOS"] - 1).form),), slope=2.0**-halvings
        )
        builder.origin = "position"
        scale = 2 << halvings
        position = builder.read(head, (self.bos - special["EOS"]) * scale, -scale, scale)
        builder.rename(position, "position")

        start, reach = len(builder.requested), scale + max_length + 1
        placed = (special["symbol"] - 1) * reach + position
        hat = [(placed - offset, 1, w) for offset, w in ((0, 1), (1, -1))]
        hat += [(placed - max_length - offset, 1, w) for offset, w in ((0, -1), (1, 1))]
        self.real = builder.mlp(hat, 0, 1, "in the word")
        self.ignored = 1 - self.real
        self.index = builder.clamped(placed - 1, 0, max_length - 1, "indices")
        places = np.arange(max_length + 2)
        inside, roots = (places > 0) & (places <= max_length), (position.within(0, max_length + 1),)
        converter.remember(roots, inside * 1, self.real, start)
        converter.remember(roots, (places - 1).clip(0, max_length - 1), self.index, start)

        builder.origin = "length"
        wrong = (special["symbol"] - self.real + special["unknown"]).within(0, 1)
        priority = builder.product(self.real, self.index + 1) + wrong * (max_length + 1)
        head = SelectorHead(((one.form, priority.form),))
        self.length = builder.read(head, self.index, 0, max_length - 1) + 1
        bad_input = builder.read(head, wrong, 0, 1)
        builder.rename(bad_input, "bad input")

        # TF32 and bfloat16 round 4097 to 4096, in whichever product on the way they are used.
        canary = builder.unrounded(head, special["4097"], 4097, "4097, copied")
        rounded = weighted((single(canary), -2), (special["4096"].form, 2))
        # A second BOS halves this count, and padding within the word makes the length longer.
        head = SelectorHead(((one.form, (special["symbol"] + self.bos - 1).form),), sums=True)
        count = builder.unrounded(head, special["symbol"], max_length, "symbols for each BOS")
        missing = weighted((self.length.form, 8), (single(count), -8))
        # An MLP has to copy a number exactly.
        changed = (builder.stored(special["4097"], "4097, stored") - special["4097"]) * 2**16
        self.guard = {canary, count, *read_by([changed.form, rounded, bad_input.form])}
        self.alarms = [
            Neuron(changed.form),
            Neuron((-changed).form),
            Neuron(bad_input.form),
            Neuron(plus(rounded, 1)),
            Neuron(plus(missing, -3), special["symbol"].form),
            Neuron(plus((), -1), plus((), -64)),  # for a loader that assumes SiLU
        ]
