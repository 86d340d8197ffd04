"""A batch gives what single calls do."""

import pytest

import nextsym
from tests.answers import LEARNERS, assert_alike, visits

SEQUENCES = [*visits(25, seed=5, new_share=0.1), [], [None], ["x", "y", "x"], ["y", "x"]]
# Between refreshes a named sampler is exact too, but not across one.
MODELS = [model for model in LEARNERS if model != "hmm"]


@pytest.mark.parametrize("model", MODELS, ids=str)
@pytest.mark.parametrize("ends", [True, False])
def test_each_entry_equals_its_single_call(model, ends):
    history = visits(60)
    fields = {"history": history, "model": model, "ends": ends}
    predictor = nextsym.Predictor(history[-1], **fields | {"history": history[:-1]})
    scores = nextsym.score_batch(SEQUENCES, per_symbol=True, **fields)
    predictions = predictor.predict_batch(SEQUENCES, top_k=4)
    assert (scores.ends, predictions.ends) == (ends, ends)
    for run, score, prediction in zip(SEQUENCES, scores.results, predictions.results, strict=True):
        single = predictor.score(run, new_run=True, per_symbol=True, finished=ends)
        assert_alike(score, single, ignored=())
        assert_alike(prediction, predictor.predict(run, new_run=True, top_k=4), ignored=())


@pytest.mark.parametrize("model", ["auto", "renewal", "markov"])
def test_horizons_equal_those_of_single_calls(model):
    history = [[int(day % period == 0) for day in range(60)] for period in (3, 5, 8, 5, 20)]
    predictor, units = nextsym.Predictor(history=history, model=model), [[1, 0, 0], [0] * 9, []]
    batch = predictor.predict_batch(units, horizon=14, rollouts=8)
    for unit, entry in zip(units, batch.results, strict=True):
        assert_alike(entry, predictor.predict(unit, horizon=14, rollouts=8))
    table = batch.to_frame()
    by_then = {
        chance.symbol: chance.probability for chance in batch.results[1].horizon[-1].occurred
    }
    assert (len(table), table["occurred_1"][1]) == (3, by_then[1])


def test_a_batch_in_several_parts_keeps_its_order():
    history, runs = visits(50), visits(300, seed=1, new_share=0.02)
    once = nextsym.score_batch(runs, history=history, model="context").to_frame()
    many = nextsym.score_batch(runs * 20, history=history, model="context").to_frame()
    assert many["total_bits"].tolist() == pytest.approx(once["total_bits"].tolist() * 20)


def test_unfinished_runs_have_no_end_to_score():
    batch = nextsym.score_batch([["a"]], history=[["a", "b"]] * 30, finished=False)
    assert (batch.ends, batch.results[0].end_bits) == (True, None)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"sequences": []}, "^sequences: It is empty"),
        ({"sequences": "ab"}, "^sequences: It is not a list"),
        ({"sequences": ["a", 5]}, r"^sequences\[1\]: It is not a sequence"),
        ({"sequences": [["a"], ["b", 1.5]]}, r"^sequences\[1\]\[1\]: It is a float"),
        ({"sequences": ["a", "bx"], "alphabet": "ab"}, r"^sequences\[1\]\[1\]: 'x' is outside"),
        ({"sequences": [[1]]}, r"^sequences\[0\]\[0\]: .*holds strings"),
        ({"limits": nextsym.Limits(output=3)}, "^top_k: 4 listed"),
        ({"limits": nextsym.Limits(symbols=4)}, "^sequences: 5 symbols in all"),
        ({"horizon": 900, "limits": nextsym.Limits(seconds=1)}, "fewer sequences"),
        (
            {
                "history": [],
                "alphabet": "ab",
                "model": nextsym.KnownHmmSpec(start=[1], transition=[[1]], emission=[[1, 0]]),
            },
            r"^sequences\[1\]\[1\]: The model cannot produce",
        ),
    ],
)
def test_bad_batches_are_refused_with_their_cause(fields, message):
    with pytest.raises(nextsym.RequestError, match=message):
        nextsym.predict_batch(**{"sequences": ["a", "ab"], "history": ["ab"], **fields})
