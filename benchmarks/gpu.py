"""Run compiled models on a GPU under plain `from_pretrained`, and count right and wrong answers.

    python benchmarks/gpu.py [--device cuda] [--generated 20]

Each position's top token is compared with that of crasp's runtime, which the compiler's check and
the tests compare with the interpreter. A word is read whole, in a padded batch, and from the cache.
"""

import argparse
import random
import sys
import tempfile
from collections import Counter, defaultdict
from contextlib import nullcontext
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
import transformers
from timing import row, table
from torch.nn.attention import SDPBackend, sdpa_kernel

import crasp

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support.extended import extended
from support.generated import random_definitions, written

FUSED, EAGER = "default attention", "eager attention"
ATTENTION = {
    FUSED: ("sdpa", nullcontext),
    EAGER: ("eager", nullcontext),
    "math attention": ("sdpa", lambda: sdpa_kernel(SDPBackend.MATH)),
}
TYPES = {"float32": "float32", "TF32": "float32", "bfloat16": "bfloat16", "float16": "float16"}
LONGEST, LONGEST_UNFUSED, CACHED = 20_000, 2500, 6


def models(generated):
    programs = {name: crasp.load(name) for name in crasp.library.names()}
    for seed in range(generated):
        source = random.Random(seed)
        text = written(random_definitions(source, seed % 3 + 1), True, source).text
        programs[f"seed {seed}"] = crasp.parse(text)
        programs[f"extended {seed}"] = crasp.parse(extended(2 * seed + 1).text)
    work = [(name, x, {}) for name, x in programs.items()]
    work += [(name, x, {"target": "llama", "max_length": 256}) for name, x in programs.items()]
    for name in ("sort", "reverse", "most_frequent"):
        for target in ("olmo2", "llama"):
            options = {"target": target, "alphabet": "abcde", "max_length": 32}
            work.append((name, crasp.rasp.library.PROGRAMS[name](), options))
    for name, program, options in work:
        try:
            yield name, crasp.compile(program, **options)
        except crasp.CompileError as error:
            print(f"{name} is refused: {error}", file=sys.stderr)


def words(model, length):
    """Random symbols, and equal runs of the first two and the first three."""
    symbols = list(model.encoding.symbols) or ["x"]
    runs = ([x for x in symbols[:k] for _ in range(length // len(symbols[:k]))] for k in (2, 3))
    return [random.Random(0).choices(symbols, k=length), *runs]


def readings(network, ids, model):
    """The logits at the last positions, by each way of reading."""
    yield "whole", network(ids[None]).logits[0]
    pads = ids.new_full((3,), model.vocabulary.pad)
    batch = torch.stack([torch.cat([pads, ids]), torch.cat([ids, pads])])
    mask = (batch != model.vocabulary.pad).long()
    logits = network(batch, attention_mask=mask, position_ids=(mask.cumsum(1) - 1).clamp(0)).logits
    yield "padded", logits[1, :-3]
    if model.output.causal:
        yield "padded", logits[0, 3:]
        cache = network(ids[None, :-CACHED], use_cache=True).past_key_values
        steps = [network(x[None, None], past_key_values=cache).logits[0] for x in ids[-CACHED:]]
        yield "cached", torch.cat(steps)


@lru_cache(4)
def examples(model, length):
    """Each word's ids, and the tokens that may be on top at each position."""
    found = []
    for word in words(model, length):
        ids = model.token_ids(word).astype(np.int64)
        right = np.hstack([model.runtime.logits(x) for x in model.runtime.streams(ids)]).T
        slack = 0.2 if model.target == "llama" else 0
        found.append((ids, torch.from_numpy(right >= right.max(axis=1, keepdims=True) - slack)))
    return found


def outcomes(model, network, length):
    for ids, allowed in examples(model, length):
        inside = slice(None) if model.output.causal else slice(1, -1)
        for way, logits in readings(network, torch.from_numpy(ids).to(network.device), model):
            top = logits.argmax(-1).cpu()
            good = allowed[-len(top) :].gather(1, top[:, None])[inside, 0]
            silent = (top != model.vocabulary.ids["<error>"]) & logits.isfinite().all(-1).cpu()
            yield way, len(good), int(good.sum()), int((~good & silent[inside]).sum())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--generated", type=int, default=20, help="programs of each of two kinds")
    arguments = parser.parse_args()
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    torch.set_grad_enabled(False)
    counts = defaultdict(Counter)
    for name, model in models(arguments.generated):
        with tempfile.TemporaryDirectory() as folder:
            model.save(folder)
            for setting, dtype in TYPES.items():
                torch.backends.cuda.matmul.allow_tf32 = setting == "TF32"
                lengths = model.exact_lengths.to_dict()
                exact = "float16" if setting == "TF32" else dtype  # which has the same precision
                if lengths[exact] is None and (model.target == "llama" or dtype == "float16"):
                    continue  # Nothing is claimed, not even an error.
                network = transformers.AutoModelForCausalLM.from_pretrained(
                    folder, dtype=getattr(torch, dtype)
                ).to(arguments.device)
                for attention, (implementation, kernel) in ATTENTION.items():
                    network.set_attn_implementation(implementation)
                    limit = lengths["float32" if attention == FUSED else "float32_eager"]
                    length = min(limit, LONGEST if attention == FUSED else LONGEST_UNFUSED)
                    claimed = lengths[exact] is not None
                    with kernel():
                        for way, total, right, wrong in outcomes(model, network, max(length, 12)):
                            key = model.target, setting, attention, claimed
                            counts[key].update(total=total, right=right, wrong=wrong)
                            if wrong or (claimed and right < total):
                                print(name, *key, way, total, right, wrong, file=sys.stderr)
    table(
        "target", "type", "attention", "claimed exact", "positions", "right", "`<error>`", "wrong"
    )
    for (*key, claimed), x in sorted(counts.items()):
        numbers = x["total"], x["right"], x["total"] - x["right"] - x["wrong"], x["wrong"]
        row(*key, "yes" if claimed else "no", *(f"{number:,}" for number in numbers))


if __name__ == "__main__":
    main()
