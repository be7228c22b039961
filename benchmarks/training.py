"""Time how soon crasp's training reaches an accuracy, beside that of another script.

    python benchmarks/training.py PATH_TO_A_CHECKOUT

The peer is lacoco-lab/length_generalization, with its requirements installed. Its own model, loader
and loop run on words and labels like crasp's, without its tests on longer words. Both models have
2 layers, width 32, 1 head and learned positions. The peer runs with its default learning rate, and
with the higher ones that suit it better.

A time runs from the start of training until validation first has 99% of the words right at every
position, and crasp's includes drawing its words. It is the median of three seeds.
The peer's own accuracy counts a word with padding
as wrong, so it is measured here in crasp's way, and off the peer's clock.
"""

import argparse
import logging
import math
import statistics
import sys
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import torch
from timing import row, shown, table

import crasp
from crasp.library.suites import huang

GOAL, LONGEST, PATIENCE = 0.99, 50, 45  # the last in seconds
RATES = (1e-5, 1e-3, 1e-2)
SEEDS = (0, 1, 2)
LANGUAGES = ("tomita-4", "tomita-7", "dyck-2")


class Finished(Exception):
    pass


def peer_data(language):
    """Each set of next symbols gets a letter of its own."""
    from dataset_utils import DatasetClass, get_dataset_reqs, preprocess_input_output

    parts, letters = [], {}
    for seed, count in enumerate([10_000, 1000]):
        options = {"regex": huang()[language], "positive": 1, "next_symbols": True, "seed": seed}
        records = crasp.sample(None, count, (1, LONGEST), **options)
        sets = [zip(map(tuple, x["next_symbols"]), x["may_end"], strict=True) for x in records]
        labels = [
            "".join(letters.setdefault(x, chr(65 + len(letters))) for x in y)[1:] for y in sets
        ]
        parts.append(preprocess_input_output([x["word"] for x in records], labels, 1))
    vocabulary = get_dataset_reqs(*(parts[0][side] + parts[1][side] for side in (0, 1)))
    return [DatasetClass(*part, *vocabulary) for part in parts]


def peer_time(language, rate, seed):
    import train_with_ce as peer

    torch.manual_seed(seed)
    training, validation = peer_data(language)
    encoder, size = training.encoder, len(training.vocab) + 1
    shape = {"d_model": 32, "num_layers": 2, "num_heads": 1, "reg_coef": 0}
    config = SimpleNamespace(model=SimpleNamespace(**shape, use_nope=False, use_reg=False))
    model = peer.get_model(config, 3 * LONGEST + 2, size, encoder, "$", "#", ".", "cpu")
    held = torch.utils.data.default_collate(
        [validation[k] for k in range(min(len(validation), 1000))]
    )
    optimiser = torch.optim.AdamW(model.parameters(), lr=rate, weight_decay=0.1)
    spent, steps, start = 0.0, 0, time.perf_counter()

    def check(*_):
        nonlocal spent, steps, start
        if (steps := steps + 1) % 25 == 0:
            spent += time.perf_counter() - start
            with torch.no_grad():
                right = model(held["input"].long()).logits.argmax(-1) == held["output"]
            right |= held["output"] == encoder["."] + 1
            if right.all(1).float().mean() >= GOAL or spent > PATIENCE:
                raise Finished
            start = time.perf_counter()

    optimiser.register_step_post_hook(check)
    loaders = {"train": torch.utils.data.DataLoader(training, batch_size=32)}
    loss, quiet = torch.nn.CrossEntropyLoss(reduction="none"), logging.getLogger("peer")
    try:
        with mock.patch.object(peer, "tqdm", iter):
            peer.train_with_ce(
                model,
                size,
                encoder["."].item() + 1,
                loss,
                "cpu",
                10**6,
                optimiser,
                loaders,
                False,
                False,
                quiet,
            )
    except Finished:
        return spent if spent <= PATIENCE else math.inf


def our_time(language, seed):
    from crasp.training import loop

    run, ended = loop.run, []

    def timed(*arguments):
        progress = run(*arguments)
        ended.append(time.perf_counter())
        return progress

    options = {"layers": 2, "width": 32, "heads": 1, "positions": "learned", "accuracy": GOAL}
    start = time.perf_counter()
    with mock.patch.object(loop, "run", timed):
        result = crasp.train(
            regex=huang()[language], objective="next-symbols", seed=seed, **options
        )
    reached = result.to_dict()["training"]["history"][-1]["accuracy"] >= GOAL
    return ended[0] - start if reached and ended[0] - start <= PATIENCE else math.inf


def median(timed):
    """If two seeds fail, the third cannot change it."""
    first = [timed(seed) for seed in SEEDS[:2]]
    return math.inf if min(first) == math.inf else statistics.median([*first, timed(SEEDS[2])])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("peer", type=Path, help="a checkout of lacoco-lab/length_generalization")
    checkout = parser.parse_args().peer.resolve() / "formal_lang_suite"
    sys.path.insert(0, str(checkout))
    sys.modules["config"] = SimpleNamespace(settings=None)  # It only asks for keys to wandb.
    crasp.train("majority", steps=1, count=10, test_count=10)  # Imports are timed for neither.
    table("language", *(f"peer at {rate:g}" for rate in RATES), "crasp", "ratio to the best")
    for language in LANGUAGES:
        theirs = [median(partial(peer_time, language, rate)) for rate in RATES]
        ours, best = median(partial(our_time, language)), min(*theirs, PATIENCE)
        cells = (shown(x) if x <= PATIENCE else f"over {PATIENCE} s" for x in (*theirs, ours))
        row(f"`{language}`", *cells, "over " * (best == PATIENCE) + f"{best / ours:.1f}×")


if __name__ == "__main__":
    main()
