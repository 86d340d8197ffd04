"""The one pure planner: from a request to a task whose method, cost and key are fixed."""

from typing import Any

from nextsym.data.stream import Shape, insert_breaks
from nextsym.errors import InvalidRequest
from nextsym.inference.learned import Learned, Setup
from nextsym.inference.reading import fixed_by_state, read
from nextsym.inference.task import Data, Task
from nextsym.inference.tasks import TASKS
from nextsym.limits import DEFAULT_LIMITS, Limits, check_size
from nextsym.models.catalog import build
from nextsym.models.choices import resolve
from nextsym.schemas.requests import DataRequest, GenerateRequest
from nextsym.schemas.specs import AnySpec


def plan(
    request: DataRequest, limits: Limits = DEFAULT_LIMITS, after: Learned | None = None
) -> Task[Any]:
    """Check a request and refuse it if it is over a limit. `after` is the state that it names."""
    task = _continued(request, limits, after) if after else _from_scratch(request, limits)
    limits.check_cost(task.cost, task.shape, task.estimate, task.setup.model.cheaper)
    return task


def _from_scratch(request: DataRequest, limits: Limits) -> Task[Any]:
    if request.new_run:
        fix = "Send `after` too, or put earlier runs in `history`."
        raise InvalidRequest("new_run", "It only has a meaning with `after`.", fix)
    runs, encoding, asked = read(request, limits, None)
    stream, _ = encoding.encode(runs)
    averaged = getattr(request, "averaging", "none") != "none" and len(stream) > 0
    data = Data(runs, stream, 0, None, Shape.of(stream, encoding.size), averaged)

    def task_for(spec: AnySpec) -> Task[Any]:
        model = build(spec, encoding, request.seed, data.shape.length, averaged)
        setup = Setup(asked, spec, encoding, request.seed, model)
        return TASKS[type(request)](request, data, setup, limits)

    keep = getattr(request, "keep", False)
    return task_for(
        resolve(asked, encoding, data.shape, limits, keep, lambda spec: task_for(spec).cost)
    )


def _continued(request: DataRequest, limits: Limits, after: Learned) -> Task[Any]:
    setup = after.setup
    runs, encoding, _ = read(request, limits, setup)
    if len(runs.ends) > 1:
        fix = "Send each further run as a `sequence`, with `new_run` and `keep`."
        raise InvalidRequest("history", "It cannot follow a state.", fix)
    only_draws = isinstance(request, GenerateRequest)
    if "seed" in request.model_fields_set and request.seed != setup.seed and not only_draws:
        raise fixed_by_state("seed")
    stream, unknown = encoding.encode(runs)
    if request.new_run and not after.run_is_empty:
        stream = insert_breaks(stream, 0)
    data = Data(runs, stream, unknown, after, after.shape + Shape.of(stream, encoding.size))
    check_size("sequence", data.shape.length, limits.symbols, "symbols, the state's included,")
    return TASKS[type(request)](request, data, setup, limits)
