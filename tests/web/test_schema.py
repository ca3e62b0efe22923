"""Requests drawn from the OpenAPI document, valid and not."""

import json
from typing import get_args

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.specs.openapi.checks import response_schema_conformance

from tests.web.servers import address, serving, starter
from upstander.web.api.app import OPERATIONS
from upstander.web.api.intake import Intake

QUICKLY = settings(
    max_examples=15, suppress_health_check=list(HealthCheck), phases=[Phase.generate]
)
each_operation = pytest.mark.parametrize("operation", OPERATIONS, ids=lambda call: call.name)
any_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=3,
)


@pytest.fixture(scope="module")
def api():
    async def take(self, messages):
        pass

    with pytest.MonkeyPatch.context() as patch, serving(starter("starter-fast")) as client:
        patch.setattr(Intake, "_send", take)
        yield client


@pytest.fixture(scope="module")
def schema(api):
    return schemathesis.openapi.from_dict(api.get("/openapi.json").json())


@each_operation
@pytest.mark.parametrize("mode", GenerationMode, ids=lambda mode: mode.value)
def test_no_request_fails_and_every_answer_fits_the_schema(api, schema, operation, mode):
    @QUICKLY
    @given(schema[operation.path]["POST"].as_strategy(generation_mode=mode))
    def check(case):
        response = case.call(base_url=address(api))
        assert response.status_code < 500
        case.validate_response(response, checks=[response_schema_conformance])

    check()


@each_operation
def test_the_example_works_and_no_value_in_any_one_field_fails(api, schema, operation):
    """Random requests seldom get past the first checks, so these start from one that does."""
    case = schema[operation.path]["POST"].Case(body=operation.example)
    response = case.call(base_url=address(api))
    assert response.status_code == 200
    case.validate_response(response, checks=[response_schema_conformance])
    model, *_ = get_args(operation.request_type) or [operation.request_type]
    names = [*operation.example, *(getattr(model, "__struct_fields__", None) or model.model_fields)]

    @QUICKLY
    @given(st.sampled_from(names), any_json)
    def check(name, value):
        body = json.dumps(operation.example | {name: value})
        assert api.post(operation.path, content=body).status_code < 500

    check()
