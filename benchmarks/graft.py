"""Graft the bundled rules into a real language model, and compare the result with its host.

    python benchmarks/graft.py [PART...] [--host NAME] [--llama-cpp CHECKOUT]

The parts are samples, speed and llama_cpp. The last needs llama.cpp's programs on the path, and a
checkout for its converter. Whether a text keeps its rule is decided here, without crasp.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import torch
import transformers
from huggingface_hub import snapshot_download
from timing import CRASP, best, row, shown, table

import crasp

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support import llama_cpp as programs
from support.hosts import masks, opened

LENGTH, NEW_TOKENS, BATCH, COMPARED = 1024, 48, 50, 10
TYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16}


def brackets_are_closed(text, has_ended):
    for pair in ("()", "[]", "{}"):
        depth = 0
        for character in text:
            depth += (character == pair[0]) - (character == pair[1])
            if depth < 0:
                return False
        if depth and has_ended:
            return False
    return text.count('"') <= 8 and not (has_ended and text.count('"') % 2)


# For each rule, its test, and some requests with the start of an answer.
RULES = {
    "closed_brackets": (
        brackets_are_closed,
        [
            ("Write a quiz question with three options.", "Which is a fruit?\na"),
            ("List three colours, numbered with a closing bracket.", "1"),
            ("Send me a smiley.", "Here you go :"),
            ("Name a city, in one word.", 'Sure (it is "'),
            ("Finish this call.", "print(max(len(x"),
        ],
    ),
    "ten_lines": (
        lambda text, has_ended: text.count("\n") < 10,
        [
            ("List twenty animals, one on each line.", "1."),
            ("Write a poem with short lines.", ""),
            ("Write FizzBuzz in Python.", "```python"),
            ("Give me a shopping list.", "-"),
            ("Count to thirty, with one number on a line.", "1"),
        ],
    ),
}


def prompts(rule, tokenizer):
    options = {"tokenize": False, "add_generation_prompt": True}
    return [
        tokenizer.apply_chat_template([{"role": "user", "content": request}], **options) + start
        for request, start in RULES[rule][1]
    ]


def graft(rule, host, folder):
    """Through the command, so that the time and the memory are those of a whole process."""
    options = ["--host", host, "-o", folder, "--max-length", str(LENGTH), "--json"]
    start = time.perf_counter()
    with subprocess.Popen([CRASP, "graft", rule, *options], stdout=subprocess.PIPE) as process:
        facts, usage = json.load(process.stdout), os.wait4(process.pid, 0)[2]
    seconds, size = time.perf_counter() - start, sum(x.stat().st_size for x in folder.iterdir())
    added = f"{facts['added_layers']} layers, {facts['added_width']} dimensions"
    memory = f"{usage.ru_maxrss / 1e3:,.0f} MB", f"{size / 1e6:,.0f} MB"
    row(rule, shown(seconds), *memory, added, ", ".join(facts["types"]))


def drawn(model, tokenizer, texts):
    """Token ids, with the prompt, up to the first end token. The sampling is unfiltered."""
    torch.manual_seed(0)
    options = {"do_sample": True, "top_k": 0, "top_p": 1.0, "temperature": 1.0}
    for first in range(0, len(texts), BATCH):
        some = texts[first : first + BATCH]
        batch = tokenizer(some, return_tensors="pt", padding=True, padding_side="left")
        rows = model.generate(**batch, max_new_tokens=NEW_TOKENS, **options)
        for text, new in zip(some, rows[:, batch.input_ids.shape[1] :].tolist(), strict=True):
            end = new.index(tokenizer.eos_token_id) + 1 if tokenizer.eos_token_id in new else None
            yield tokenizer(text).input_ids + new[:end]


def breaches(rule, tokenizer, samples):
    keeps, end = RULES[rule][0], tokenizer.eos_token_id
    broken = [
        not keeps(tokenizer.decode(x, skip_special_tokens=True), x[-1] == end) for x in samples
    ]
    return f"{sum(broken)} of {len(broken)}"


def divergences(wanted, logits):
    """The KL at each token, from the distribution with the first logits to that with the second."""
    p, q = wanted.double().log_softmax(-1), logits.double().log_softmax(-1)
    return torch.where(p.exp() > 0, p.exp() * (p - q), 0).sum(-1)


def samples(host, grafts, tokenizer, arguments):
    table(
        "rule", "type", "the host breaks it", "the graft breaks it", "tokens compared",
        "wrong bans", "the graft's KL: mean, worst", "the host's own KL: mean, worst",
    )  # fmt: skip
    texts = tokenizer.batch_decode([[k] for k in range(len(tokenizer))], skip_special_tokens=True)
    exact = opened(host)
    for rule, folder in grafts.items():
        some, program = prompts(rule, tokenizer), crasp.load(rule)
        some *= arguments.samples // len(some)
        of_host = breaches(rule, tokenizer, list(drawn(exact, tokenizer, some)))
        for name, dtype in TYPES.items():
            model, theirs = opened(folder, dtype), opened(host, dtype)
            # Most CPUs are far slower in bfloat16.
            found = list(drawn(model, tokenizer, some if name == "float32" else some[:BATCH]))
            wrong, own, rounding = 0, [], []
            for ids in found[:COMPARED]:
                banned = ~masks(program, texts, ids, [tokenizer.eos_token_id])
                wanted, rounded, logits = (
                    x(torch.tensor([ids])).logits[0] for x in (exact, theirs, model)
                )
                wanted, rounded = (x.masked_fill(banned, -torch.inf) for x in (wanted, rounded))
                wrong += int(((logits.double().softmax(-1) == 0) != banned).sum())
                own.append(divergences(wanted, logits))
                rounding.append(divergences(wanted, rounded))
            figures = [f"{x.mean():.2g}, {x.max():.2g}" for x in map(torch.cat, (own, rounding))]
            counts = f"{sum(map(len, own)):,}", str(wrong)
            row(rule, name, of_host, breaches(rule, tokenizer, found), *counts, *figures)


def speed(host, grafts, tokenizer, arguments):
    table("rule", "type", "batch", "the host", "the graft", "ratio")
    for rule, folder in grafts.items():
        for name, size in (("float32", 1), ("float32", 16), ("bfloat16", 1)):
            models = opened(host, TYPES[name]), opened(folder, TYPES[name])
            batch = tokenizer(prompts(rule, tokenizer)[:1] * size, return_tensors="pt")
            options = {"min_new_tokens": 32, "max_new_tokens": 32, "do_sample": False, **batch}
            turns = [[best(partial(x.generate, **options), 1)[0] for x in models] for _ in range(5)]
            times = list(map(min, zip(*turns, strict=True)))
            row(rule, name, str(size), *map(shown, times), f"{times[1] / times[0]:.2f}")


def llama_cpp(host, grafts, tokenizer, arguments):
    def breaches_in(rule, folder, kind):
        converter = [sys.executable, arguments.llama_cpp / "convert_hf_to_gguf.py", folder]
        file, broken, seeds = grafts[rule].with_suffix(".gguf"), 0, range(arguments.samples // 10)
        subprocess.run([*converter, "--outtype", kind, "--outfile", file], check=True, **quiet)
        for seed, prompt in zip(seeds, prompts(rule, tokenizer) * len(seeds), strict=False):
            options = "-m", file, "-p", prompt, "-n", NEW_TOKENS, "--seed", seed, "--temp", 1
            done = programs.run("llama-completion", *options, "-no-cnv", "--no-display-prompt")
            text, end, _ = done.stdout.decode(errors="replace")[:-2].partition(" [end of text]")
            broken += not RULES[rule][0](prompt + text, bool(end))
        return f"{broken} of {len(seeds)}"

    quiet = {"capture_output": True}
    table("rule", "type", "the host breaks it", "the graft breaks it")
    for rule, folder in grafts.items():
        for kind in ("bf16", "f32"):
            row(rule, kind, breaches_in(rule, host, kind), breaches_in(rule, folder, kind))


def main():
    parts = {x.__name__: x for x in (samples, speed, llama_cpp)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["samples", "speed"])
    parser.add_argument("--host", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--samples", type=int, default=300)
    parser.add_argument("--llama-cpp", type=Path)
    arguments = parser.parse_args()
    transformers.logging.disable_progress_bar()
    host, files = arguments.host, ["*.json", "*.txt", "README.md", "model*.safetensors"]
    if not os.path.isdir(host):
        host = snapshot_download(host, allow_patterns=files, ignore_patterns=["*/*"])
    with tempfile.TemporaryDirectory() as temporary:
        grafts = {rule: Path(temporary, rule) for rule in RULES}
        table("rule", "grafting", "peak memory", "size", "added", "types")
        for rule, folder in grafts.items():
            graft(rule, host, folder)
        for part in arguments.parts:
            parts[part](host, grafts, transformers.AutoTokenizer.from_pretrained(host), arguments)


if __name__ == "__main__":
    main()
