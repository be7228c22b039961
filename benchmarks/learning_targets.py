"""What the benchmarks of learning learn: the targets of two papers, and random programs."""

import random
from collections import Counter

import crasp
from crasp.library import bounded_dyck, piecewise_testable
from crasp.library.suites import huang

BIGRAMS = "alphabet a b c; C_{σ,τ} := #(#[j = i - 1] Q_σ > 0 and Q_τ) for σ, τ in Σ\n"


def jiang():
    """The targets of Jiang et al., arXiv 2602.16473, that C-RASP defines."""
    regexes = {"(aa)*": "a", "(abab)*": "ab", "(ab)*": "ab", "a*": "ab", "a*b*a*b*": "ab"}
    texts = {
        "#b ≥ #a": "alphabet a b; Y := #Q_b >= #Q_a",
        "contains b": "alphabet a b; Y := #Q_b > 0",
        "bⁿaⁿ": "alphabet a b; Y := #Q_a = #Q_b and #(Q_b and #Q_a > 0) = 0",
        "likeliest bigram": BIGRAMS + "Y := Q_a and C_{a,a} >= C_{a,b} and C_{a,a} >= C_{a,c}",
        "seen bigram": BIGRAMS + "Y := any(Q_σ and C_{σ,a} > 0 for σ in Σ)",
    }
    letters = "abcdefghij"
    return {
        **{x: crasp.from_regex(x, alphabet=y, extensions=True) for x, y in regexes.items()},
        **{name: crasp.parse(text) for name, text in texts.items()},
        "contains ab": crasp.from_regex("[ab]*ab[ab]*"),
        "no aaa": crasp.from_regex("(b|ab|aab)*a?a?", extensions=True),
        "Dyck-1": crasp.load("dyck1"),
        "aⁿbⁿcⁿ": crasp.load("anbncn"),
        **{f"Dyck to depth {k}": bounded_dyck(k) for k in (2, 3, 4, 12)},
        **{
            f"subsequence of {k}": piecewise_testable(letters[:k], letters[:k])
            for k in range(2, 11)
        },
    }


def outside():
    """Their targets that it does not define, as automata."""
    moves = {0: {"0": 0, "1": 1}, 1: {"0": 1, "1": 0}}
    parity = {"transitions": moves, "initial_state": 0, "final_states": [0]}
    return {"parity": parity} | {x: huang()[x] for x in ("tomita-3", "tomita-5", "tomita-6")}


def random_program(seed, hard=False):
    """Of depth 1 or 2 and 5 to 25 nodes, with every plain operator, over two or three symbols.

    Each verdict goes to at least 2% of the random words of lengths 1-50, and of those of 51-250.
    A `hard` one has depth 2 and at least 18 nodes, and its verdict depends on the order of the
    symbols before the last.
    """
    source = random.Random(seed)
    symbols = source.choice(["ab", "abc"])

    def halves(size):
        return (left := source.randint(1, size - 2)), size - 1 - left

    def boolean(size, depth):
        kinds = ["and", "or"] * (size > 2) + ["compare"] * 4 * (size > 3 and depth > 0)
        match "symbol" if size == 1 else source.choice(["not", *kinds]):
            case "symbol":
                return f"Q_{source.choice(symbols)}"
            case "not":
                return f"(not {boolean(size - 1, depth)})"
            case "compare":
                left, right = (number(x, depth) for x in halves(size))
                return f"({left} {source.choice(['<', '<=', '=', '!=', '>=', '>'])} {right})"
            case operator:
                return "({1} {0} {2})".format(operator, *(boolean(x, depth) for x in halves(size)))

    def number(size, depth):
        kinds = ["+", "-", "min", "max"] * (size > 2) + ["?"] * (size > 3)
        match "constant" if size == 1 else source.choice(["#"] * 5 + kinds):
            case "constant":
                return str(source.randint(0, 4))
            case "#":
                return f"(#{boolean(size - 1, depth - 1)})"
            case "?":
                test = source.randint(1, size - 3)
                then, otherwise = (number(x, depth) for x in halves(size - test))
                return f"({boolean(test, depth)} ? {then} : {otherwise})"
            case operator:
                left, right = (number(x, depth) for x in halves(size))
                is_sign = operator in "+-"
                return f"({left} {operator} {right})" if is_sign else f"{operator}({left}, {right})"

    size = source.randint(18 if hard else 5, 25)
    probes = [
        ["".join(source.choices(symbols, k=source.randint(*span))) for _ in range(200)]
        for span in ((1, 50), (51, 250))
    ]
    while True:
        program = crasp.parse(f"alphabet {' '.join(symbols)}; Y := {boolean(size, 2)}")
        if program.depth and all(0.02 <= program.accepts_all(x).mean() <= 0.98 for x in probes):
            reordered = [word[-2::-1] + word[-1] for word in probes[0]]
            changed = program.accepts_all(probes[0]) != program.accepts_all(reordered)
            if changed.mean() >= 0.02 or not hard:
                return program


def random_regex(seed):
    """One with a star and 4 to 9 letters from abc, whose language plain C-RASP defines."""
    source = random.Random(seed)

    def pattern(size):
        if size == 1:
            found = source.choice("abc")
        else:
            left = source.randint(1, size - 1)
            found = source.choice(["{}{}", "{}{}", "({}|{})"]).format(
                *map(pattern, (left, size - left))
            )
        return f"({found})*" if source.random() < 0.2 else found

    while True:
        text = pattern(source.randint(4, 9))
        if "*" in text and (answer := crasp.definable(text, alphabet="abc", syntax="python")):
            program = answer.program()
            if not crasp.universal(program):
                return program


def _by_frequency(word):
    ranked = [token for token, _ in Counter(word).most_common()]
    return ranked + ["<s>"] * (len(word) - len(ranked))


def _double_histogram(word):
    counts = Counter(word)
    return [Counter(counts.values())[counts[token]] for token in word]


def _nesting(word):
    """T if the prefix is balanced, P if it can still become so, and F if it cannot."""
    stack, tags = [], []
    for token in word:
        if token in "({":
            stack.append(token)
        elif not stack or stack.pop() + token not in ("()", "{}"):
            return tags + ["F"] * (len(word) - len(tags))
        tags.append("P" if stack else "T")
    return tags


def _digits(symbols):
    return lambda source, longest: source.choices("012345"[:symbols], k=source.randint(1, longest))


def _brackets(*pairs):
    """Half start with a balanced word, in which each pair follows the rest or encloses it."""

    def draw(source, length):
        word = ""
        for _ in range(source.randint(1, (length + 1) // 2) * source.randint(0, 1)):
            opening, closing = source.choice(pairs)
            word = source.choice([word + opening + closing, opening + word + closing])
        return [*word, *source.choices("".join(pairs), k=length)][:length]

    return draw


# The tasks of Friedman et al., arXiv 2306.01128: inputs, outputs, longest input, best accuracy
FRIEDMAN = {
    "reverse": (_digits(5), lambda word: word[::-1], 6, 99.99),
    "histogram": (_digits(6), lambda word: list(map(word.count, word)), 7, 100),
    "double histogram": (_digits(6), _double_histogram, 7, 99.99),
    "sort": (_digits(5), sorted, 6, 100),
    "most frequent": (_digits(6), _by_frequency, 7, 83.14),
    "Dyck-1": (_brackets("()"), _nesting, 15, 99.94),
    "Dyck-2": (_brackets("()", "{}"), _nesting, 15, 99.64),
}
