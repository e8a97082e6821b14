"""Refits crates/tokens/build/estimates.tsv, which prices o200k tokens in Claude's and Gemini's tokens.

    pip install ctok numpy scipy tiktoken tokenizers    # Python 3.12 or later
    python scripts/fit_estimates.py CORPUS GEMMA_TOKENIZER_JSON

CORPUS has the folders `fit` and `held-out`, each with one UTF-8 text file per kind of text.
The table's classes and patterns are kept; only its numbers change.
"""

import re
import sys
from bisect import bisect_right
from collections.abc import Callable
from functools import cache
from pathlib import Path

import ctok  # type: ignore  # It has no types, and needs a newer Python than the linters do.
import numpy as np
import tiktoken
from numpy.typing import NDArray
from scipy.optimize import nnls
from tokenizers import Tokenizer

TABLE = Path(__file__).parent.parent / "crates/tokens/build/estimates.tsv"
HEADER = """\
# What one o200k token costs in other tokenizers. Written by scripts/fit_estimates.py.
# A token belongs to the first class whose pattern it matches. The last three columns are Claude up
# to 4.6, Claude from 4.7 and Gemini. Each has three numbers for every band of cl100k ranks (below
# 2,000, 8,000, 20,000, 40,000 and 65,000, the rest, and not one token there): hundredths of a token,
# more for each byte, and more for each cl100k token after the first.
"""
BANDS = [2_000, 8_000, 20_000, 40_000, 65_000]
# A typical size of each of a band's three terms.
TERMS = [1.0, 5.0, 2.0]
WIDTH = len(TERMS) * (len(BANDS) + 2)
SAMPLE_CHARACTERS = 400
REPORT_SAMPLES = 10
# How hard a band is pulled towards its neighbour, so that one with few samples stays sensible.
SMOOTHING = 0.6

Array = NDArray[np.float64]
O200K = tiktoken.get_encoding("o200k_base")
CL100K = tiktoken.get_encoding("cl100k_base")
CLASSES = [line.split("\t")[:2] for line in TABLE.read_text().splitlines() if line[0] != "#"]


@cache
def column_and_terms(token: int) -> tuple[int, tuple[int, int, int]]:
    raw = O200K.decode_single_token_bytes(token)
    text = raw.decode(errors="replace")
    # Python's `$` also matches before a final newline; Rust's does not.
    patterns = (re.sub(r"\$$", r"\\Z", pattern) for _, pattern in CLASSES)
    row = next(row for row, pattern in enumerate(patterns) if re.search(pattern, text))
    first, *more = CL100K.encode_ordinary(text)
    band = len(BANDS) + 1 if more else bisect_right(BANDS, first)
    return row * WIDTH + len(TERMS) * band, (1, len(raw), len(more))


def features(text: str) -> Array:
    row = np.zeros(len(CLASSES) * WIDTH)
    for column, terms in map(column_and_terms, O200K.encode_ordinary(text)):
        row[column : column + len(TERMS)] += terms
    return row


def samples(path: Path) -> list[str]:
    text = path.read_text()
    return [text[at : at + SAMPLE_CHARACTERS] for at in range(0, len(text), SAMPLE_CHARACTERS)]


def fit(rows: Array, counts: Array) -> Array:
    size, terms = rows.shape[1], len(TERMS)
    steps = (np.eye(size) - np.eye(size, k=terms))[np.arange(size) % WIDTH < WIDTH - terms]
    scale = np.sqrt(counts + 1)
    system = np.vstack([rows / scale[:, None], SMOOTHING * steps * np.tile(TERMS, size // terms)])
    wanted = np.concatenate([counts / scale, np.zeros(len(steps))])
    basis, triangle = np.linalg.qr(system)
    weights: Array = nnls(triangle, basis.T @ wanted, maxiter=100 * size)[0]
    return np.round(100 * weights)


def claude(version: str) -> Callable[[str], int]:
    frame = ctok.token_count("a", version) - 1
    return lambda text: int(ctok.token_count(text, version) - frame)


def main(corpus: Path, gemma_file: str) -> None:
    gemma = Tokenizer.from_file(gemma_file)
    references: dict[str, Callable[[str], int]] = {
        "Claude up to 4.6": claude("4.6"),
        "Claude from 4.7": claude("4.8"),
        "Gemini": lambda text: len(gemma.encode(text, add_special_tokens=False).ids),  # type: ignore[attr-defined]
    }
    texts = [text for path in sorted((corpus / "fit").iterdir()) for text in samples(path)]
    rows = np.array([features(text) for text in texts])
    columns = []
    for name, reference in references.items():
        weights = fit(rows, np.array([reference(text) for text in texts], dtype=float))
        columns.append([" ".join(f"{w:.0f}" for w in row) for row in weights.reshape(-1, WIDTH)])
        print(f"{name}: estimate / reference on held-out text (whole, least, most)")
        for path in sorted((corpus / "held-out").iterdir()):
            parts = samples(path)
            joined = ["".join(parts[at : at + REPORT_SAMPLES]) for at in range(0, len(parts), REPORT_SAMPLES)]
            ours = np.array([features(text) @ weights / 100 for text in joined])
            theirs = np.array([reference(text) for text in joined])
            ratios = ours / theirs
            print(f"  {path.stem:20} {ours.sum() / theirs.sum():.3f} {ratios.min():.2f} {ratios.max():.2f}")
    lines = ("\t".join([*known, *numbers]) for known, *numbers in zip(CLASSES, *columns, strict=True))
    TABLE.write_text(HEADER + "\n".join(lines) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
