"""A predictor of each model, and the files that earlier releases saved of them.

Those files, and the data here, must never change. A release that adds a model or a format adds a
folder of files: `python -m tests.saved FOLDER`.
"""

from functools import cache
from pathlib import Path

import nextsym

FOLDER = Path(__file__).parent
_PAGES = ["home", "search", "item", "cart", "paid", None, "help"]
_VISITS = [[_PAGES[(n * n + 3 * step) % 7] for step in range(n % 5)] + ["bye"] for n in range(30)]
_BITS = [[int((day * day + unit) % 7 == 1) for day in range(24)] for unit in range(3)]
_VALUES = [[(n * n + run) % 11 / 3 + 5 * (n // 9 % 2) for n in range(30)] for run in range(3)]
_KNOWN = {"start": [1.0, 0.0], "transition": [[0.9, 0.1]] * 2, "emission": [[0.7, 0.3], [0.4, 0.6]]}
# name: the runs, of which the last is not saved, and the fields
CASES = {
    "auto": (_VISITS, {"seed": 3}),
    "auto-declared": (_BITS, {"alphabet": [1, 0], "ends": True}),
    "context": (_VISITS, {"model": "context"}),
    "text": (["abcabd", "abcabc", "dab", "abx"], {"model": "context", "ends": False}),
    "iid": (_VISITS, {"model": "iid"}),
    "markov": (_VISITS, {"model": {"type": "markov", "order": 2, "prior": 0.5}}),
    "hmm": (_VISITS, {"model": "hmm"}),
    "hmm-exact": (
        [run[:6] for run in _BITS],
        {"model": {"type": "hmm", "states": 2, "method": "exact"}},
    ),
    "hmm-approximated": (
        _BITS,
        {"model": {"type": "hmm", "method": "markov_approximation", "order": 2}},
    ),
    "large_hmm": (_VISITS, {"model": {"type": "large_hmm", "states": 32}}),
    "renewal": (_BITS, {"model": "renewal"}),
    "renewal-harmonic": (_BITS, {"model": {"type": "renewal", "method": "harmonic", "event": 0}}),
    "known_hmm": (_BITS, {"model": {"type": "known_hmm", **_KNOWN}, "alphabet": [1, 0]}),
    "real": (_VALUES, {}),
    "real-vectors": (
        [[[value, value % 2 or None] for value in run] for run in _VALUES],
        {"states": 2, "variance": "unit"},
    ),
}


@cache
def learned(name):
    runs, fields = CASES[name]
    kind = nextsym.RealPredictor if name.startswith("real") else nextsym.Predictor
    return kind(runs[-2], history=runs[:-2], **fields)


def continued(predictor, name):
    """Its answers as it goes on with the last run, first within the open run and then anew."""
    predictor, last = predictor.copy(), CASES[name][0][-1]
    scores = [predictor.update(last, new_run=new_run) for new_run in (False, True)]
    return {"answers": [answer.model_dump() for answer in (*scores, predictor.predict())]}
