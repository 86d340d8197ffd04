"""The default model finds the structure that is there, and no other."""

import numpy as np
import pytest

import nextsym


def leader(result):
    return result.components[0].name


@pytest.mark.parametrize("seed", range(3))
def test_finds_no_memory_in_coin_flips(seed):
    flips = np.random.default_rng(seed).integers(0, 2, 2_000)
    assert nextsym.score(flips).total_bits == pytest.approx(2_000, abs=15)


def test_learns_a_short_cycle_almost_at_once():
    score = nextsym.score("aab" * 100, per_symbol=True)
    assert max(score.surprise_bits[18:]) < 0.3
    assert score.total_bits < 25


def regimes(rng, length):
    hidden = (rng.random(length) < 0.01).cumsum() % 2
    return np.where(
        hidden,
        rng.choice(4, length, p=[0.4, 0.4, 0.1, 0.1]),
        rng.choice(4, length, p=[0.1, 0.1, 0.4, 0.4]),
    )


def test_components_name_what_explains_the_data():
    rng = np.random.default_rng(0)
    assert leader(nextsym.predict(regimes(rng, 3_000))) == "hmm"
    gaps = rng.integers(25, 36, 150)
    events = "".join("0" * gap + "1" for gap in gaps)
    assert leader(nextsym.predict(events)) == "renewal of '1'"


def test_follows_a_change_of_model_and_wakes_a_sleeping_part():
    rng = np.random.default_rng(0)
    phrase = np.tile(rng.integers(0, 4, 200), 10)
    early = nextsym.predict(phrase)
    assert leader(early) == "context"
    assert {part.name: part.weight for part in early.components}["hmm"] == 0
    later = regimes(rng, 8_000)
    score = nextsym.score(np.concatenate([phrase, later]), per_symbol=True)
    assert leader(score) == "hmm"
    alone = nextsym.score(later, per_symbol=True)
    assert sum(score.surprise_bits[-3_000:]) < 1.01 * sum(alone.surprise_bits[-3_000:])


def test_follows_drifting_frequencies():
    rng = np.random.default_rng(0)
    odds = np.exp(rng.normal(0, 0.3, (200, 30)).cumsum(axis=0))
    sequence = np.concatenate([rng.choice(30, 100, p=row / row.sum()) for row in odds])
    score = nextsym.score(sequence)
    assert leader(score).startswith("drift")
    assert score.total_bits < nextsym.score(sequence, model="context").total_bits - 100


def test_the_hmm_joins_late_on_a_large_alphabet():
    rng = np.random.default_rng(0)
    sequence = regimes(rng, 12_000) * 25 + rng.integers(0, 25, 12_000)
    early = nextsym.predict(sequence[:700], alphabet=range(100))
    assert ({part.name: part.weight for part in early.components}["hmm"], early.standard_error) == (
        0,
        0,
    )
    assert leader(nextsym.predict(sequence)) == "hmm"


def test_sleeping_depends_on_the_prefix_alone():
    rng = np.random.default_rng(1)
    sequence = np.concatenate([np.tile(rng.integers(0, 4, 100), 8), regimes(rng, 2_500)])
    predictor = nextsym.Predictor(alphabet=range(4))
    total = sum(predictor.update(piece).total_bits for piece in np.array_split(sequence, 23))
    assert total == pytest.approx(nextsym.score(sequence, alphabet=range(4)).total_bits, abs=1e-7)


def test_components_are_classes_and_not_priors():
    parts = nextsym.predict("abcab" * 9).components
    orders = {f"markov, order {order}" for order in (1, 2, 3, 4)}
    assert {part.name for part in parts} == {"iid", "context", "drift", "hmm", *orders}
    assert sum(part.weight for part in parts) == pytest.approx(1)
    hmms = [{"type": "hmm", "states": states, "method": "exact"} for states in (1, 2)]
    hmms.append({"type": "hmm", "states": 1, "method": "sampled"})
    for model in ("iid", "markov", "context", "renewal", *hmms):
        assert nextsym.predict("0110100", model=model).components == []
