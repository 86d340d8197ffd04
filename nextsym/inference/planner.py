"""The one pure planner: from a request to a task whose method, cost and key are fixed."""

import numpy as np
from pydantic import BaseModel

from nextsym.data.alphabet import Alphabet, declared_labels
from nextsym.data.runs import Runs
from nextsym.data.stream import BREAK, Shape
from nextsym.errors import InvalidRequest
from nextsym.inference.learned import Learned, Setup
from nextsym.inference.task import Task
from nextsym.inference.tasks import Data, GenerateTask, PredictTask, ScoreTask, SequenceTask
from nextsym.inference.tasks.real import plan_real
from nextsym.limits import DEFAULT_LIMITS, Limits, check_size
from nextsym.models.catalog import build
from nextsym.models.choices import resolve
from nextsym.models.renewal.nml import LONGEST
from nextsym.schemas.real import RealRequest
from nextsym.schemas.requests import GenerateRequest, PredictRequest, ScoreRequest, SequenceRequest
from nextsym.schemas.specs import AnySpec, HmmSpec, RenewalSpec

_TASKS: dict[type[BaseModel], type[SequenceTask]] = {
    PredictRequest: PredictTask,
    ScoreRequest: ScoreTask,
    GenerateRequest: GenerateTask,
}


def plan(request: BaseModel, limits: Limits = DEFAULT_LIMITS, after: Learned | None = None) -> Task:
    """Check a request and refuse it if it is over a limit. `after` is the state that it names."""
    if isinstance(request, RealRequest):
        return plan_real(request, limits)
    assert isinstance(request, SequenceRequest)
    runs = Runs(request.history, request.sequence, limits.symbols)
    if after is None:
        task = _from_scratch(request, runs, limits)
    else:
        task = _continued(request, runs, limits, after)
    limits.check_cost(task.cost, task.shape, task.estimate, _cheaper(task.setup.spec))
    return task


def _from_scratch(request: SequenceRequest, runs: Runs, limits: Limits) -> SequenceTask:
    if request.after is not None:
        fix = "In the library, use `nextsym.Predictor`."
        raise InvalidRequest("after", "Only the service keeps states by id.", fix)
    if request.new_run:
        fix = "Send `after` too, or put earlier runs in `history`."
        raise InvalidRequest("new_run", "It only has a meaning with `after`.", fix)
    asked, order = request.model, None
    if request.alphabet is None:
        event = asked.event if isinstance(asked, RenewalSpec) else None
        alphabet = Alphabet.seen_in(runs, limits.alphabet, event)
    else:
        order = declared_labels(request.alphabet, limits.alphabet)
        alphabet = Alphabet(order, declared=True)
    codes, _ = alphabet.encode(runs)
    averaged = getattr(request, "averaging", "none") != "none" and len(codes) > 0
    data = Data(codes, runs.ends, 0, None, Shape.of(codes, alphabet.size), averaged)

    def task_for(spec: AnySpec) -> SequenceTask:
        model = build(spec, alphabet, order, request.seed, data.shape.length, averaged)
        setup = Setup(asked, spec, alphabet, order, request.seed, model)
        return _TASKS[type(request)](request, data, setup, limits)

    keep = getattr(request, "keep", False)
    return task_for(
        resolve(asked, alphabet, data.shape, limits, keep, lambda spec: task_for(spec).cost)
    )


def _continued(
    request: SequenceRequest, runs: Runs, limits: Limits, after: Learned
) -> SequenceTask:
    setup, given = after.setup, request.model_fields_set
    if len(runs.ends) > 1:
        fix = "Send each further run as a `sequence`, with `new_run` and `keep`."
        raise InvalidRequest("history", "It cannot follow a state.", fix)
    if "model" in given and request.model not in (setup.asked, setup.spec):
        raise _fixed_by_state("model")
    if "seed" in given and request.seed != setup.seed and type(request) is not GenerateRequest:
        raise _fixed_by_state("seed")
    if request.alphabet is not None:
        labels = declared_labels(request.alphabet, limits.alphabet)
        if set(labels) != set(setup.declared_order or ()):
            raise _fixed_by_state("alphabet")
    codes, unknown = setup.alphabet.encode(runs)
    if request.new_run and not after.run_is_empty:
        codes = np.concatenate((np.array([BREAK], np.int32), codes))
    data = Data(
        codes, runs.ends, unknown, after, after.shape + Shape.of(codes, setup.alphabet.size)
    )
    check_size("sequence", data.shape.length, limits.symbols, "symbols, the state's included,")
    return _TASKS[type(request)](request, data, setup, limits)


def _fixed_by_state(field: str) -> InvalidRequest:
    return InvalidRequest(field, "It differs from the one that the state fixes.", "Leave it out.")


def _cheaper(spec: AnySpec) -> str:
    if isinstance(spec, HmmSpec) and spec.method == "exact":
        return 'The method "sampled" handles any length.'
    if isinstance(spec, RenewalSpec) and spec.method == "nml":
        return f'"nml" ends at {LONGEST} symbols. "adaptive" and "harmonic" handle any length.'
    return "Smaller models, shorter horizons and no averaging all cost less."
