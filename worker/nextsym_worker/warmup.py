"""Compiling every kernel, or loading it from numba's cache, before any caller has to wait."""

from collections.abc import Iterator
from typing import Any

from nextsym.inference.learned import Learned
from nextsym.inference.planner import plan
from nextsym.schemas.kinds import KINDS
from nextsym.schemas.validation import from_fields

_BITS = "0110100110"
_LETTERS = "abcabbca"
_REALS = [0.1, 2.0, 0.3, 1.8, -0.2, 2.1, 0.0, 1.9, 0.2, 2.2, 0.1, 0.4]
_KNOWN = {"start": [0.5, 0.5], "transition": [[0.9, 0.1]] * 2, "emission": [[0.8, 0.2]] * 2}
# Between them these reach each model's kernels, for two symbols and for more.
_MODELS: tuple[tuple[str, dict[str, Any]], ...] = (
    (_LETTERS, {"type": "markov", "order": 2}),
    (_LETTERS * 100, {"type": "markov", "prior": 1}),  # long data are counted in batches
    (_BITS, {"type": "hmm", "states": 2, "method": "exact"}),
    (_LETTERS, {"type": "hmm", "states": 2, "method": "exact"}),
    (_LETTERS[:4], {"type": "hmm", "states": 3, "method": "exact"}),
    (_LETTERS, {"type": "hmm", "states": 2, "method": "sampled"}),
    (_LETTERS, {"type": "large_hmm"}),
    (_BITS, {"type": "renewal"}),
    (_BITS, {"type": "renewal", "method": "harmonic"}),
    (_LETTERS, {"type": "context"}),
    (_LETTERS * 150, {"type": "context"}),  # long enough for the mixer to join
    (_BITS, {"type": "auto"}),
    (_BITS, {"type": "known_hmm", **_KNOWN}),
)


def _requests() -> Iterator[tuple[str, dict[str, Any]]]:
    for sequence, model in _MODELS:
        data = {"sequence": sequence, "alphabet": sorted(set(sequence)), "model": model}
        yield "predict", {**data, "keep": True, "horizon": 2}
        yield "score", data
        batch = {
            "model": model,
            "history": [sequence] * 2,
            "sequences": [sequence[:2]],
            "ends": False,
        }
        yield "predict_batch", {**batch, "alphabet": data["alphabet"]}
        if model["type"] not in ("known_hmm", "large_hmm"):
            yield "predict", {**data, "averaging": "cesaro"}
    for kind in ("predict_batch", "score_batch"):  # with an open alphabet, and runs that end
        yield kind, {"history": [_LETTERS] * 20, "sequences": [_LETTERS, "z"], "ends": True}
    yield "score", {"history": [_LETTERS] * 20, "sequence": "az", "ends": True, "keep": True}
    yield "score_batch", {"history": [_LETTERS] * 500, "sequences": [_LETTERS]}  # with a blend
    nml = {"type": "renewal", "method": "nml"}
    yield "predict", {"sequence": _BITS, "model": nml, "averaging": "cesaro"}
    yield "predict_real", {"sequence": _REALS, "states": 2, "averaging": "cesaro"}
    yield "explain", {"sequence": _LETTERS, "states": 2}
    yield "explain_real", {"sequence": _REALS, "states": 2}
    yield "score_real", {"sequence": _REALS, "keep": True}
    regimes = [[value + 9 * (t * t // 37 % 2), t % 3] for t, value in enumerate(_REALS * 6)]
    yield "predict_real", {"sequence": regimes, "keep": True, "horizon": 2}
    yield "generate_real", {"sequence": _REALS, "states": 2}


def warm_up() -> None:
    for kind, fields in _requests():
        request = from_fields(KINDS[kind].request, fields)
        learned = plan(request).run().learned
        if learned and fields.get("keep"):
            plan(request, after=Learned.load(learned.dump())).run()


if __name__ == "__main__":
    warm_up()
