"""Limits count what a request really takes, and refuse it before the work."""

import numpy as np
import pytest

import nextsym
from nextsym.data.variety import variety
from nextsym.inference.planner import plan
from nextsym.schemas.requests import GenerateRequest, PredictRequest

LONG_LABELS = ["a" * 50_000, "b" * 50_000]
ORDER_8 = nextsym.MarkovSpec(order=8)


def prose(length):
    rng = np.random.default_rng(0)
    words = [
        "".join(rng.choice([*"abcdefghijklmnopqrstuvwxyz"], n)) for n in rng.integers(2, 9, 300)
    ]
    return " ".join(words[min(rank, 300) - 1] for rank in rng.zipf(1.4, length))[:length]


@pytest.mark.parametrize(
    ("call", "fields", "field"),
    [
        (nextsym.generate, {"sequence": LONG_LABELS, "length": 10**6}, "length"),
        (nextsym.predict, {"sequence": LONG_LABELS, "horizon": 10**4}, "horizon"),
        (nextsym.predict_batch, {"sequences": [[]] * 10**4, "history": [LONG_LABELS]}, "top_k"),
    ],
)
def test_output_is_counted_in_bytes(call, fields, field):
    with pytest.raises(nextsym.OverLimit, match=f"^{field}: .*bytes of labels"):
        call(model="iid", **fields)


def test_large_output_is_not_estimated_as_quick():
    state = plan(PredictRequest(sequence=LONG_LABELS, model="iid")).run().learned
    task = plan(GenerateRequest(sequence=[], length=10, count=200), after=state)
    size = len(task.run().result.model_dump_json())
    assert size > 1e8
    assert task.cost.seconds > 0.1
    assert task.cost.bytes > size


def test_variety_is_close_to_a_count():
    text = prose(200_000)
    codes = np.frombuffer(text.encode(), np.uint8).astype(np.int32)
    counted = [len({text[start : start + k] for start in range(len(text))}) for k in (6, 9)]
    assert variety(codes, 9)[[5, 8]] == pytest.approx(counted, rel=0.15)


def test_repetitive_data_are_not_refused_as_if_they_were_random():
    text, limits = prose(200_000), nextsym.Limits(memory_bytes=256 << 20)
    predictor = nextsym.Predictor(text, model=ORDER_8, limits=limits)
    assert predictor.update(text[:5]).cached_symbols == len(text)
    shuffled = "".join(np.random.default_rng(0).permutation([*text]))
    with pytest.raises(nextsym.OverLimit, match="memory limit"):
        nextsym.predict(shuffled, model=ORDER_8, limits=limits)


def test_an_oversized_state_is_refused_with_a_length_that_fits():
    symbols, limits = (
        np.random.default_rng(0).integers(0, 50, 900_000),
        nextsym.Limits(state_bytes=40 << 20),
    )
    fields = {"model": nextsym.MarkovSpec(order=4, prior=1), "keep": True}
    plan(PredictRequest(sequence=symbols, **fields | {"keep": False}), limits)
    with pytest.raises(nextsym.OverLimit, match=r"^keep: .*symbols would fit") as refusal:
        plan(PredictRequest(sequence=symbols, **fields), limits)
    fits = int(refusal.value.fix.split()[1].replace(",", ""))
    arrays = plan(PredictRequest(sequence=symbols[:fits], **fields), limits).run().learned.dump()
    assert limits.state_bytes / 4 < sum(a.nbytes for a in arrays.values()) <= limits.state_bytes
