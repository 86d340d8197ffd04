"""What was meant where the nesting of the runs disagrees.

A string is a run of characters, and `history` is a list of runs. Callers whose labels are words
often break both rules. Where their meaning is evident it is taken, and otherwise they are shown
the right shape.
"""

from collections.abc import Collection, Sequence
from itertools import chain
from typing import Any

import numpy as np

from nextsym.data.runs import Run, as_run, quoted, run_list
from nextsym.errors import InvalidRequest

_SHAPE = 'Send a list of labels for each run, such as [["home", "cart"], ["home", "help"]].'
_LABEL_KINDS = (str, int, np.integer, type(None))
_LONGEST_COLUMN = 7  # so many runs of one symbol may be chance


def as_meant(
    history: Any, sequences: list[Any], known: Collection[Any], batched: bool
) -> tuple[list[Run], list[Run]]:
    """The runs of both. `known` holds the labels of a declared alphabet or a state."""
    asked = _runs(sequences, "sequences") if batched else [as_run("sequence", sequences[0])]
    earlier = _runs(_nested(history, asked, known), "history")
    kinds = set(map(type, chain(earlier, asked)))
    if any(issubclass(kind, str) for kind in kinds) and (list in kinds or known):
        lists = (run for run in chain(earlier, asked) if type(run) is list)
        labels = {*_words_or_letters(chain.from_iterable(lists))}
        earlier = _spelled(earlier, labels, known, "history[{}]")
        asked = _spelled(asked, labels, known, "sequences[{}]" if batched else "sequence")
    return earlier, asked


def check_not_a_column(earlier: list[Run], asked: list[Run]) -> None:
    if len(earlier) > _LONGEST_COLUMN and len(asked[0]) > 1 and set(map(len, earlier)) == {1}:
        cause = "Each of its runs has one symbol, so it shows no step from one to the next."
        fix = "If it is a column of one run, send [[first, second, …]]. If not, set `ends`."
        raise InvalidRequest("history", cause, fix)


def check_not_words(labels: Sequence[Any], letters: Collection[Any]) -> None:
    """For labels that are new to a state that has learned its runs from strings."""
    for label in labels:
        if _is_word(label) and all(letter in letters for letter in label):
            cause = f"{quoted(label)} is a word, but the history's strings were read as letters."
            raise InvalidRequest("history", cause, _SHAPE)


def _is_word(label: Any) -> bool:
    return isinstance(label, str) and len(label) > 1


def _words_or_letters(labels: Any) -> Any:
    return (label for label in labels if isinstance(label, str))


def _runs(runs: list[Any], field: str) -> list[Run]:
    return [
        run if type(run) is list else as_run(f"{field}[{i}]", run) for i, run in enumerate(runs)
    ]


def _nested(history: Any, asked: list[Run], known: Collection[Any]) -> list[Any]:
    """The history as a list of runs, where it may have come as one bare run."""
    if isinstance(history, np.ndarray) and history.shape[1:] == (1,):
        return [history[:, 0]]
    runs = run_list("history", history)
    if not runs or not all(isinstance(item, _LABEL_KINDS) for item in runs):
        return runs
    if not any(isinstance(item, str) for item in runs):
        return [history]
    lists = [run for run in asked if type(run) is list]
    words = set(filter(_is_word, chain.from_iterable(lists)))
    if any(_is_word(item) and (item in words or item in known) for item in runs):
        return [runs]
    if any(lists) and len(runs) > 1 and not any(map(_is_word, runs)):
        return [runs]
    if words and not known:
        cause = "Its runs are strings, which are read as letters, but the labels are words."
        raise InvalidRequest("history", cause, _SHAPE)
    return runs


def _spelled(runs: list[Run], labels: set[str], known: Collection[Any], field: str) -> list[Run]:
    """Among words, a string that is a label stands for it."""
    runs, mostly_words = runs.copy(), None
    for index, run in enumerate(runs):
        if not (isinstance(run, str) and len(run) > 1):
            continue
        if all(letter in labels or letter in known for letter in set(run)):
            continue
        if run in labels or run in known:
            runs[index] = [str(run)]
            continue
        if mostly_words is None:
            names = {*labels, *_words_or_letters(known)}
            mostly_words = 2 * sum(map(_is_word, names)) > len(names)
        if mostly_words:
            cause = "A string is read as letters, but the labels are words."
            fix = f"Send a list of labels, such as [{quoted(run[:40])}]."
            raise InvalidRequest(field.format(index), cause, fix)
    return runs
