"""What an operator reads: readiness, metrics, the reference and the manual."""

import json
import re
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from nextsym.schemas.kinds import KINDS
from nextsym_worker.settings import Settings, variable
from tests.service.requests import SHORT, quick_job

DOCS = Path(__file__).parents[2] / "docs"


def test_metrics_count_requests_jobs_and_the_cache(server):
    names = [
        'nextsym_request_seconds_count{route="/predict",status="200"}',
        'nextsym_jobs_ended_total{status="succeeded"}',
        "nextsym_job_seconds_count",
        'nextsym_job_cache_lookups_total{outcome="prefix"}',
        'nextsym_inline_cache_lookups_total{outcome="answer"}',
    ]
    server.result(SHORT)
    before = [server.metric(name) for name in names]
    request = quick_job(21)
    for sent in (request, request, request | {"sequence": request["sequence"] + "1"}):
        server.result(sent)
    assert [server.metric(name) - n for name, n in zip(names, before, strict=True)] == [
        3,
        2,
        2,
        1,
        1,
    ]
    assert server.metric("nextsym_workers") == 1
    for store in ("cache", "results"):
        assert server.metric(f'nextsym_store_bytes{{store="{store}"}}') > 0
    manual = (DOCS / "production.md").read_text()
    for family in text_string_to_metric_families(server.http.get("/metrics").text):
        is_standard = family.name.startswith("process_") or family.name.endswith("_created")
        assert is_standard or family.name in manual


def test_the_reference_needs_no_other_site(embedded_server):
    page = embedded_server.http.get("/docs").text
    addresses = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert addresses and all(address.startswith("/") for address in addresses)
    assert all(embedded_server.http.get(address).is_success for address in addresses)


def test_the_documents_examples_work(embedded_server):
    document = embedded_server.http.get("/openapi.json").json()
    schemas = document["components"]["schemas"]
    assert set(re.findall(r'#/components/schemas/(\w+)"', json.dumps(document))) == set(schemas)
    for name, kind in KINDS.items():
        route = "/" + name.replace("_", "/")
        assert document["paths"][route]["post"]["operationId"]
        for example in schemas[kind.request.__name__]["examples"]:
            result = embedded_server.result(example, route)
            assert sorted(result) == sorted(schemas[kind.result.__name__]["required"])


def test_the_manual_lists_every_setting():
    manual = (DOCS / "production.md").read_text()
    listed = set(re.findall(r"NEXTSYM_\w+", manual))
    assert listed == set(map(variable, Settings.model_fields))
