"""Requests on made-up data, with the answers that release ef8b7a0 gave over HTTP.

A line of recorded.jsonl has a `name`, a `call`, a `request`, and a `result` or a `refusal`. An
`after` in a request is the name of the case that kept the state.

Another type of CPU rounds differently, which sends a sampler down other paths, as another seed
would. So a sampled case has a `spread`: how far each field moved under 16 other seeds, at most.

When an answer changes on purpose, record it again from a running server:

    python -m tests.recorded http://127.0.0.1:8000 NAME...
"""

import json
import sys
from pathlib import Path

import httpx

_FILE = Path(__file__).with_name("recorded.jsonl")
CASES = {case["name"]: case for case in map(json.loads, _FILE.read_text("utf-8").splitlines())}
_OTHER_SEEDS = range(101, 117)
_RANKED_BY_WEIGHT = {"distribution": "symbol", "occurred": "symbol", "components": "name"}
# These list a sampler's own draws, which do not pair off with those of another run.
DRAWS = {"mixture", "continuations"}


def over_http(http, case, **replaced):
    """A case's `result` or `refusal`. Replaced fields go to the request that has no `after`."""
    request = dict(case["request"])
    if "after" in request:
        request["after"] = over_http(http, CASES[request["after"]], **replaced)["state_id"]
    else:
        request |= replaced
    route = "/" + case["call"].replace("_", "/")
    response = http.post(route, json=request, params={"wait": 60})
    answer = response.json()
    assert response.status_code == 422 or answer.get("status") == "succeeded", answer
    return answer.get("result", answer)


def leaves(value, path=(), ranked=True):
    """Every plain value and every list's length, by path. Unless `ranked`, by label, not rank."""
    if isinstance(value, dict):
        items, found = value.items(), {}
    elif isinstance(value, list):
        label = None if ranked else _RANKED_BY_WEIGHT.get(path[-1])
        items = [(item[label] if label else index, item) for index, item in enumerate(value)]
        found = {path: f"a list of {len(value)}"}
    else:
        return {path: value}
    for key, item in items:
        found |= leaves(item, (*path, key), ranked)
    return found


def field_of(path):
    """Such as `horizon.occurred`: the numbers under it share a spread."""
    return ".".join(path[0:3:2]) if path[0] == "horizon" else path[0]


def _spread(http, case):
    recorded, spread = leaves(case["result"], ranked=False), {}
    for seed in _OTHER_SEEDS:
        for path, value in leaves(over_http(http, case, seed=seed), ranked=False).items():
            if isinstance(value, float) and path[0] not in DRAWS:
                field = field_of(path)
                spread[field] = max(spread.get(field, 0), abs(value - recorded[path]))
    return {field: float(f"{moved:.2g}") for field, moved in spread.items() if moved > 1e-10}


def record(url, names):
    with httpx.Client(base_url=url, timeout=90, trust_env=False) as http:
        for name in names:
            case = CASES[name] = {key: CASES[name][key] for key in ("name", "call", "request")}
            answer = json.loads(
                json.dumps(over_http(http, case)), parse_float=lambda x: float(f"{float(x):.12g}")
            )
            case["refusal" if "fix" in answer else "result"] = answer
            if answer.get("state_id"):
                answer["state_id"] = name
            if answer.get("method") == "sampled":
                case["spread"] = _spread(http, case)
    lines = (json.dumps(case, ensure_ascii=False, separators=(",", ":")) for case in CASES.values())
    _FILE.write_text("".join(f"{line}\n" for line in lines), "utf-8")


if __name__ == "__main__":
    record(sys.argv[1], sys.argv[2:])
