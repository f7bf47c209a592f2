import re

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from feedmill.control.worker.callbacks import callback_token
from feedmill_api.app import create_app
from tests.api.site import identify

SCHEMA = schemathesis.openapi.from_dict(create_app(identify, None).openapi())
OPERATIONS = [found.ok() for found in SCHEMA.get_all_operations()]


def test_the_swagger_page_loads_nothing_from_another_host(anyone):
    links = re.findall(r'(?:src|href)="([^"]+)"', anyone.get("/docs").text)
    assert len(links) == 3
    assert all(link.startswith("/v1/") and anyone.get(link.removeprefix("/v1")).is_success for link in links)


@pytest.mark.parametrize("operation", OPERATIONS, ids=lambda operation: operation.label)
def test_no_request_gets_a_500_or_a_reply_outside_the_schema(operation, api, rig):
    real = {"batchId": "counting", "jobId": "counting"}
    if operation.path.endswith(("/status", "/progress")):
        run = rig.execute()
        real["runRequestId"], api.headers["Authorization"] = (
            run.run_request_id,
            f"Bearer {callback_token(run)}",
        )
    elif "{runRequestId}" in operation.path:
        real["runRequestId"] = rig.run(stages=[]).run_request_id

    @given(
        st.one_of([operation.as_strategy(generation_mode=mode) for mode in GenerationMode]), st.integers(0, 4)
    )
    @settings(
        max_examples=15,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    def check(case, aimed):
        # Left alone, nearly every request would name another tenant or a job that does not exist.
        if aimed < 4:
            case.path_parameters = {
                name: real.get(name, value) for name, value in case.path_parameters.items()
            }
            for part in (case.query, case.body):
                if isinstance(part, dict):
                    part.pop("instanceId", None)
        sent = case.as_transport_kwargs(base_url=str(api.base_url))
        headers = {
            name: value
            for name, value in sent["headers"].items()
            if name != "Authorization" and value.isascii()
        }
        reply = api.request(
            sent["method"], sent["url"], params=sent["params"], json=sent.get("json"), headers=headers
        )
        checks = [not_a_server_error, status_code_conformance, response_schema_conformance]
        case.validate_response(reply, checks=checks)

    check()
