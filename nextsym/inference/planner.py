"""The one pure planner: from a request to a task whose method, cost and key are fixed."""

from typing import Any

from nextsym.data.encoding import Encoding
from nextsym.data.runs import Runs
from nextsym.data.stream import Shape, Stream, insert_breaks
from nextsym.errors import InvalidRequest
from nextsym.inference.learned import Learned
from nextsym.inference.reading import Reading, fixed_by_state, read
from nextsym.inference.setup import Setup
from nextsym.inference.task import Data, Task
from nextsym.inference.tasks import TASKS
from nextsym.limits import DEFAULT_LIMITS, Limits, check_size
from nextsym.models.catalog import build
from nextsym.models.choices import ends_for, resolve
from nextsym.schemas.real_requests import RealGenerateRequest, RealPredictRequest
from nextsym.schemas.requests import DataRequest, GenerateRequest, PredictRequest, SymbolRequest
from nextsym.schemas.specs import AnySpec, EndsChoice, RealSpec

_MOST_SAVED, _MOST_MEASURED = 100, 5e8  # so that a refusal stays quick


def plan(
    request: DataRequest, limits: Limits = DEFAULT_LIMITS, after: Learned | None = None
) -> Task[Any]:
    """Check a request and refuse it if it is over a limit. `after` is the state that it names."""
    reading = read(request, limits, after.setup if after else None)
    data = _encoded(request, reading, after)
    if after:
        task = _continued(request, reading, data, limits, after)
    else:
        task = _from_scratch(request, reading, data, limits)
    return _within(limits, task)


def plan_learning(
    asked: AnySpec,
    spec: AnySpec,
    encoding: Encoding,
    seed: int,
    ends: EndsChoice,
    stream: Stream,
    limits: Limits,
) -> Task[Any]:
    """Learning a stream that is already encoded, such as a saved model's, to keep its state."""
    shape, runs, is_real = Shape.of(stream, encoding.size), Runs(), isinstance(spec, RealSpec)
    runs.ends = [shape.length]
    check_size("sequence", shape.length, limits.symbols, "symbols")
    request = (RealPredictRequest if is_real else PredictRequest)(seed=seed, keep=True)
    reading = Reading(runs, encoding, spec, False if is_real else ends_for(spec, ends))
    data = Data(runs, stream, slice(0, 0), 0, None, shape)
    task = _from_scratch(request, reading, data, limits)
    task.setup.asked = asked
    return _within(limits, task)


def _within(limits: Limits, task: Task[Any]) -> Task[Any]:
    """Estimates take the data to be random. Before refusing, see how much they repeat."""
    state_limit = limits.state_bytes if task.keeps else None
    excess = task.state_bytes(task.shape) / state_limit if state_limit else 0.0
    excess = max(excess, task.cost.bytes / max(limits.memory_bytes, 1))
    longest = task.setup.model.longest_stretch
    if 1 < excess < _MOST_SAVED and 0 < longest * task.shape.length < _MOST_MEASURED:
        task.measure_variety(longest)
    limits.check_cost(task.cost, task.shape, task.estimate, task.cheaper)
    if state_limit:
        limits.check_state(task.shape, task.state_bytes)
    return task


def _encoded(request: DataRequest, reading: Reading, after: Learned | None) -> Data:
    runs, encoding, new_run = reading.runs, reading.encoding, getattr(request, "new_run", False)
    if new_run and not after:
        fix = "Send `after` too, or put earlier runs in `history`."
        raise InvalidRequest("new_run", "It only has a meaning with `after`.", fix)
    stream, length = encoding.encode(runs), runs.sequence_length
    goes_on = after is not None and not after.run_is_empty
    if goes_on and (new_run or len(runs.ends) > 1 or reading.batch):
        stream, goes_on = insert_breaks(stream, 0), False
    sequence = slice(len(stream) - length, len(stream))
    if getattr(request, "finished", None) and not reading.batch and (length or goes_on):
        stream = insert_breaks(stream, len(stream))
    shape, unknown = Shape.of(stream, encoding.size), 0
    if after:
        older = after.setup.encoding
        unknown = encoding.count_new(shape, older)
        shape = encoding.reshaped(after.measured(), older) + shape
    averaged = getattr(request, "averaging", "none") != "none" and len(stream) > 0 and not after
    return Data(runs, stream, sequence, unknown, after, shape, averaged, reading.batch)


def _from_scratch(request: DataRequest, reading: Reading, data: Data, limits: Limits) -> Task[Any]:
    kind, keep = TASKS[type(request)], getattr(request, "keep", False)
    encoding, asked = reading.encoding, reading.asked
    ranks_runs = isinstance(request, SymbolRequest) and (keep or kind.scores)

    def task_for(spec: AnySpec) -> Task[Any]:
        model = build(spec, encoding, request.seed, data.shape.length, data.averaged)
        setup = Setup(asked, spec, encoding, request.seed, reading.ends, ranks_runs, model)
        return kind(request, data, setup, limits)

    return task_for(
        resolve(asked, encoding, data.shape, limits, keep, lambda spec: task_for(spec).cost)
    )


def _continued(
    request: DataRequest, reading: Reading, data: Data, limits: Limits, after: Learned
) -> Task[Any]:
    differs = "seed" in request.model_fields_set and request.seed != after.setup.seed
    if differs and not isinstance(request, GenerateRequest | RealGenerateRequest):
        raise fixed_by_state("seed")
    check_size("sequence", data.shape.length, limits.symbols, "symbols, the state's included,")
    return TASKS[type(request)](request, data, after.setup.grown(reading.encoding), limits)
