"""Many runs: new labels, ends, p-values and the nesting of the data."""

from itertools import pairwise, product

import numpy as np
import pytest

import nextsym
from tests.answers import LEARNERS, assert_alike, visits

PAID, HELP = ["home", "cart", "paid"], ["home", "help"]


def chances(entries):
    return {entry.symbol: entry.probability for entry in entries}


def test_a_run_of_an_unknown_label_is_the_oddest():
    predictor = nextsym.Predictor(history=[["open", "read", "close"]] * 100)
    normal, panic = predictor.score(["open", "read", "close"]), predictor.score(["PANIC"] * 3)
    assert panic.total_bits > normal.total_bits + 10
    assert (panic.max_surprise_position, panic.unknown_symbols) == (0, 3)
    assert (panic.p_value, normal.p_value) == (pytest.approx(1 / 51), pytest.approx(1, abs=0.1))


def test_a_label_that_comes_later_is_learned():
    predictor = nextsym.Predictor(history=[PAID] * 5)
    for _ in range(100):
        predictor.update(["home", "sale", "paid"], new_run=True)
    assert chances(predictor.predict(["home"], new_run=True).distribution)["sale"] > 0.93


@pytest.mark.parametrize("model", ["auto", "context", "markov"])
def test_nothing_occurs_after_the_end(model):
    history = [PAID if index % 20 == 7 else HELP for index in range(100)]
    last = nextsym.predict(["home"], history=history, model=model, horizon=5).horizon[-1]
    assert chances(last.occurred)["paid"] == pytest.approx(0.05, abs=0.025)
    assert last.ended > 0.97
    futures = nextsym.generate(["home"], history=history, model=model, count=400).continuations
    assert sum(future in (PAID[1:], HELP[1:]) for future in futures) > 360


def test_records_that_were_cut_do_not_end():
    records = np.random.default_rng(0).integers(0, 3, (50, 30))
    result = nextsym.predict([1], history=records, horizon=2)
    assert (result.ends, result.end_probability, result.horizon[1].ended) == (False, None, None)
    assert nextsym.predict([1], history=records, ends=True).end_probability < 0.01
    assert nextsym.predict(HELP, history=[HELP] * 9, ends=False).end_probability is None
    assert {*map(len, nextsym.generate([1], history=records, count=9).continuations)} == {20}


@pytest.mark.parametrize("model", LEARNERS, ids=str)
@pytest.mark.parametrize("seed", range(4))
def test_any_cutting_into_updates_equals_all_at_once(model, seed):
    rng = np.random.default_rng(seed)
    *history, sequence = visits(40, seed)
    predictor, index = nextsym.Predictor(model=model), 0
    while index < len(history):
        if rng.random() < 0.3:
            stop = index + rng.integers(1, 6)
            predictor.update(history=history[index:stop])
            index = stop
            continue
        run, finished = history[index], rng.random() < 0.5
        cuts = [0, *sorted(rng.integers(0, len(run) + 1, 2)), len(run)]
        for piece, (start, stop) in enumerate(pairwise(cuts)):
            predictor.update(run[start:stop], new_run=piece == 0, finished=finished and piece == 2)
            predictor.predict(["unkept"])
        index += 1
    fields = {"history": history, "model": model}
    asked = {"per_symbol": True, "finished": True}
    assert_alike(
        predictor.score(sequence, new_run=True, **asked), nextsym.score(sequence, **fields, **asked)
    )
    predictor.update(sequence, new_run=True)
    asked = {"horizon": 3, "rollouts": 20}
    assert_alike(predictor.predict(**asked), nextsym.predict(sequence, **fields, **asked))


@pytest.mark.parametrize(
    "pieces", [["111", "5", "0"], ["111", "0", "5"], ["111", "05"], ["b", "a"], ["", "0", "1"]]
)
@pytest.mark.parametrize("model", ["auto", "markov"])
def test_a_lone_label_gains_others(pieces, model):
    predictor = nextsym.Predictor(pieces[0], model=model)
    batch = predictor.predict_batch(pieces[1:])
    for piece, entry in zip(pieces[1:], batch.results, strict=True):
        assert_alike(entry, predictor.predict(piece, new_run=True))
    for count, piece in enumerate(pieces[1:], 2):
        predictor.update(piece)
        assert_alike(predictor.predict(), nextsym.predict("".join(pieces[:count]), model=model))


@pytest.mark.parametrize("model", ["auto", "context"])
def test_a_surprise_is_what_predict_said_and_no_later_label_changes_it(model):
    history, sequence = visits(30), ["p0", "p1", "fresh", "p1", "fresh", "newer", "p2"]
    predictor = nextsym.Predictor(history=history, model=model, ends=True)
    score = predictor.score(sequence, per_symbol=True, finished=True)
    for position, symbol in enumerate(sequence):
        before = predictor.predict(sequence[:position])
        seen = 1 - before.novel_probability - before.end_probability
        chance = seen * chances(before.distribution).get(symbol, 0) or before.novel_probability
        assert score.surprise_bits[position] == pytest.approx(-np.log2(chance), abs=1e-8)
    assert score.end_bits == pytest.approx(-np.log2(predictor.predict(sequence).end_probability))
    assert score.total_bits == pytest.approx(sum(score.surprise_bits) + score.end_bits)


@pytest.mark.parametrize(("alphabet", "rollouts"), [("abc", 500), ("abc", 6), ("ab", 2)])
def test_a_horizon_with_ends_sums_over_every_future(alphabet, rollouts):
    rng = np.random.default_rng(1)
    history = ["".join(rng.choice([*alphabet], rng.integers(0, 4))) + "b" for _ in range(30)]
    predictor = nextsym.Predictor(history=history, alphabet=alphabet, model="markov", ends=True)
    steps, lasting, occurred = 5, dict.fromkeys(alphabet, 0.0), dict.fromkeys(alphabet, 0.0)
    weights = {"": 1.0}
    for length in range(steps):
        for path in map("".join, product(alphabet, repeat=length)):
            after = predictor.predict("a" + path)
            for symbol, chance in chances(after.distribution).items():
                weight = weights[path + symbol] = (
                    weights[path] * (1 - after.end_probability) * chance
                )
                occurred[symbol] += weight * (symbol not in path)
                lasting[symbol] += weight * (length == steps - 1)
    last = predictor.predict("a", horizon=steps, rollouts=rollouts).horizon[-1]
    error = 1e-9 + 4 * (last.standard_error or 0)
    assert (last.standard_error is None) == (rollouts == 500)
    assert chances(last.occurred) == pytest.approx(
        occurred, abs=1e-9 if alphabet == "ab" else error
    )
    if rollouts > 2:
        total = sum(lasting.values())
        assert last.ended == pytest.approx(1 - total, abs=error)
        expected = {symbol: weight / total for symbol, weight in lasting.items()}
        assert chances(last.distribution) == pytest.approx(expected, abs=error)


@pytest.mark.parametrize("ends", [True, False])
@pytest.mark.parametrize("event", [0, 1])
def test_rollouts_of_rare_events_agree_with_every_future(ends, event):
    rng = np.random.default_rng(2)
    history = [
        np.where(np.arange(rng.integers(9, 40)) % 7 == 3, event, 1 - event) for _ in range(9)
    ]
    predictor = nextsym.Predictor(history[0][:2], history=history, model="context", ends=ends)
    exact, sampled = (predictor.predict(horizon=12, rollouts=n).horizon for n in (512, 511))
    for truth, step in zip(exact, sampled, strict=True):
        error = 4 * step.standard_error + 2e-3
        assert truth.standard_error is None
        assert chances(step.occurred) == pytest.approx(chances(truth.occurred), abs=1e-9)
        assert chances(step.distribution) == pytest.approx(chances(truth.distribution), abs=error)
        assert step.ended == pytest.approx(truth.ended, abs=error)


def test_a_given_model_may_rule_futures_out_where_runs_end():
    model = nextsym.KnownHmmSpec(start=[1, 0], transition=np.eye(2)[::-1], emission=np.eye(2))
    fields = {"history": ["abab"] * 5, "alphabet": "ab", "model": model, "ends": True}
    steps = nextsym.predict("a", horizon=20, **fields).horizon
    assert [step.distribution[0].symbol for step in steps] == [*"ba"] * 10


def test_the_time_to_the_next_event_of_a_known_rate():
    model = nextsym.KnownHmmSpec(start=[1], transition=[[1]], emission=[[0.9, 0.1]])
    event = nextsym.predict([0], alphabet=[0, 1], model=model, horizon=20).time_to_next[0]
    assert (event.symbol, event.median) == (1, 7)  # 0.9⁶ > ½ > 0.9⁷
    assert [quantile.steps for quantile in event.quantiles] == [1, 3, 7, 14, None]
    assert nextsym.predict("abc", horizon=2).time_to_next is None


@pytest.mark.parametrize("ends", [True, False])
@pytest.mark.parametrize("declared", [True, False])
def test_a_p_value_ranks_the_run_in_the_later_half_of_the_history(ends, declared):
    runs = visits(75, new_share=0.1)
    for run in runs[::7]:
        run.insert(1, None)
    history, fields = runs[:45], {"ends": ends}
    if declared:
        fields |= {"model": "markov", "alphabet": sorted(set().union(*runs) - {None})}

    def measured(run, earlier):
        score = nextsym.score(run, history=earlier, per_symbol=True, finished=ends, **fields)
        seen, bits, end = set().union(*earlier) - {None}, [0], score.end_bits or 0
        for label, surprise in zip(run, score.surprise_bits, strict=True):
            if label is not None:
                is_new = not declared and label not in seen
                seen.add(label)
                bits.append(surprise + is_new * np.log2(len(seen)))
        assert score.max_surprise_bits == max([*filter(None, score.surprise_bits), end])
        return max(max(two) + min(two) / 3 for two in pairwise([*bits, end, end])), score.p_value

    normal = [measured(history[index], history[:index])[0] for index in range(22, 45)]
    others = [*runs[45:], ["p0"], ["p0", "p1", "p0"], ["p3", "p3"]]
    batch = nextsym.score_batch(others, history=history, **fields).results
    for run, entry in zip(others, batch, strict=True):
        oddness, p_value = measured(run, history)
        assert p_value == entry.p_value == (1 + sum(n >= oddness - 1e-9 for n in normal)) / 24
    assert measured(others[0], history[:19])[1] is None
    assert measured(others[0], history[:20])[1] is not None


def test_a_new_label_is_odder_than_a_rare_one_among_many():
    rng = np.random.default_rng(0)
    history = (rng.zipf(1.1, (4000, 10)) % 300).tolist()
    history[-100][3] = history[-200][5] + 1000
    assert nextsym.score([1, 2, 999, 1], history=history).p_value < 0.002


def test_an_early_end_is_placed_after_the_last_symbol():
    score = nextsym.score(PAID[:2], history=[PAID] * 200, finished=True)
    assert (score.max_surprise_position, score.p_value < 0.01) == (2, True)


@pytest.mark.parametrize(
    ("sequence", "history", "meant"),
    [
        (["home", "cart"], PAID * 10, (["home", "cart"], [PAID * 10])),
        (["home"], np.array(PAID * 10), (["home"], [PAID * 10])),
        ("home", [PAID] * 10, (["home"], [PAID] * 10)),
        (["home"], [PAID, "home"], (["home"], [PAID, ["home"]])),
        ([1], [1, 2, 3] * 9, ([1], [[1, 2, 3] * 9])),
        (["a"], [*"abcabc"], (["a"], ["abcabc"])),
        (np.array([[1], [2]]), np.array([1, 2, 3] * 9)[:, None], ([1, 2], [[1, 2, 3] * 9])),
        (["a"], ["abc", "ab"], ("a", ["abc", "ab"])),
        ("ab", [["a", "b", "END"]], (["a", "b"], [["a", "b", "END"]])),
    ],
)
def test_evident_nesting_is_taken_as_meant(sequence, history, meant):
    expected = nextsym.predict(meant[0], history=meant[1], model="markov")
    assert nextsym.predict(sequence, history=history, model="markov") == expected


def test_real_values_take_a_bare_run_as_history():
    values = [0.5, 1.5, 0.2, 2.5]
    expected = nextsym.predict_real([1.0], history=[values], states=1)
    for history in (values, np.array(values), np.array(values)[:, None]):
        assert nextsym.predict_real([1.0], history=history, states=1) == expected
    vectors = [[0.5, 1.0], [1.5, 0.0]]
    expected = nextsym.predict_real([[1, 1]], history=[vectors], states=1)
    assert nextsym.predict_real([[1, 1]], history=vectors, states=1) == expected


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nextsym.predict("home cart", history=[PAID]), r"^sequence: .*\['home cart'\]"),
        (lambda: nextsym.predict(["home"], history=["home cart"]), r'^history: .*\[\["home"'),
        (lambda: nextsym.predict([1, 2], history=[[1], [2]] * 9), "^history: .*column"),
        (lambda: nextsym.Predictor(history=PAID * 9).predict(["home"]), "^history: .*letters"),
        (lambda: nextsym.Predictor(history=[PAID]).predict("hoem"), "^sequence: .*letters"),
        (lambda: nextsym.Predictor(PAID).update([1]), r"^sequence\[0\]: .*holds strings"),
        (lambda: nextsym.Predictor("01", model="renewal").update("2"), "needs two symbols"),
        (lambda: nextsym.predict("01", model="renewal", ends=True), "^ends: "),
        (lambda: nextsym.score("ab", ends=False, finished=True), "^finished: "),
    ],
)
def test_what_is_not_evident_is_refused(call, message):
    with pytest.raises(nextsym.InvalidRequest, match=message):
        call()
