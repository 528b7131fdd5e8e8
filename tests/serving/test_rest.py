"""The REST API's paths, its JSON in both directions, and its errors."""

import gzip
import json
import math
import subprocess

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

import csm

AVAILABLE = {"state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}


@pytest.mark.parametrize(
    ("path", "versions"),
    [("", ["123", "7"]), ("/versions/7", ["7"]), ("/labels/stable", ["7"]), ("?x=1", ["123", "7"])],
)
def test_status(server, path, versions):
    expected = [{"version": version, **AVAILABLE} for version in versions]
    assert server.rest(f"/m{path}") == (200, {"model_version_status": expected})


def test_metadata(server):
    status, answer = server.rest("/team%2Fdigits/metadata")
    assert status == 200
    assert answer["model_spec"] == {"name": "team/digits", "signature_name": "", "version": "1"}
    signature = answer["metadata"]["signature_def"]["signature_def"]["serving_default"]
    dims = [{"size": size, "name": ""} for size in ("-1", "8", "8")]
    images = {"dtype": "DT_FLOAT", "tensor_shape": {"dim": dims, "unknown_rank": False}}
    assert signature["inputs"] == {"images": images | {"name": "serving_default_images:0"}}
    assert (signature["method_name"], signature["defaults"]) == ("tensorflow/serving/predict", {})
    assert server.rest("/m/labels/stable/metadata")[1]["model_spec"]["version"] == "7"


@pytest.mark.parametrize(
    ("path", "answer"),
    [
        (":predict", 2.5),
        ("%3Apredict", 2.5),
        ("/versions/7:predict", 1.5),
        ("/versions/0000000000000000000007:predict", 1.5),
        ("/labels/stable:predict", 1.5),
        ("/labels/a%20b:predict", 2.5),
    ],
)
def test_choosing_a_version(server, path, answer):
    assert server.rest(f"/m{path}", {"instances": [1]}) == (200, {"predictions": [answer]})


def test_answers_are_those_of_the_library(server, digits):
    images = np.load(digits / "images.npy")
    expected = csm.load(digits / "model").signatures["serving_default"](images=images)
    rows = server.rest("/team%2Fdigits:predict", {"instances": images.tolist()})[1]["predictions"]
    columns = server.predict(images.tolist(), path="/team%2Fdigits")
    for name, array in expected.items():
        assert np.array_equal(np.array([row[name] for row in rows], array.dtype), array)
        assert np.array_equal(np.array(columns[name], array.dtype), array)


def test_rows_and_columns_of_several_inputs(server):
    rows = [{"x": [1, 2.0], "text": "é"}, {"text": {"b64": "/w=="}, "x": [3, 4]}]
    outputs = {
        "y": [[2.5, 3.0], [3.5, 4.0]],
        "text": ["é", {"b64": "/w=="}],
        "raw_bytes": [{"b64": "w6k="}, {"b64": "/w=="}],
    }
    predictions = [{name: column[n] for name, column in outputs.items()} for n in range(2)]
    request = {"signature_name": "two", "instances": rows}
    assert server.rest("/m:predict", request) == (200, {"predictions": predictions})
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    assert server.predict(columns | {"unused": 1}, "two") == outputs


@pytest.mark.parametrize(
    ("key", "given", "expected"),
    [
        ("float32", "[0.1,1,1435774380,3e-5]", "[0.1,1.0,1435774300.0,0.00003]"),
        ("float32", "[[NaN,1],[Infinity,-Infinity]]", "[[NaN,1.0],[Infinity,-Infinity]]"),
        ("float32", "[1.7e308,-1.7e308,-2.3e-308]", "[Infinity,-Infinity,-0.0]"),
        ("float32", "NaN", "NaN"),
        ("float32", "[[],[]]", "[[],[]]"),
        ("float64", "[0.1234567890123456,NaN]", "[0.1234567890123456,NaN]"),
        ("float16", "[0.5,1e6]", "[0.5,Infinity]"),
        ("bfloat16", "[0.5,3]", "[0.5,3.0]"),
        ("int8", "[-128,127]", None),
        ("int32", "7", None),
        ("int64", "[9007199254740993,-9223372036854775808]", None),
        ("uint64", "[18446744073709551615,0]", None),
        ("bool", "[[true],[false]]", None),
        ("bool", "true", None),
        ("string", '["null","a\\u0000",""]', None),
        ("string", '{"b64":"aGVs\\nbG8"}', '"hello"'),
        ("string", "[]", None),
    ],
)
def test_values_come_back(server, key, given, expected):
    body = f'{{"signature_name": "{key}", "inputs": {given}}}'
    answer = server.send("POST", "/v1/models/m:predict", body)[1].decode()
    assert answer == f'{{"outputs":{expected or given}}}'


def test_rows_of_several_outputs_may_be_infinite(server):
    request = {"signature_name": "two", "instances": [{"x": math.inf, "text": "null"}]}
    (row,) = server.rest("/m:predict", request)[1]["predictions"]
    assert (row["y"], row["text"]) == (math.inf, "null")


def test_classify_and_regress(server):
    examples = [{"x": 80.0, "tags": ["a", {"b64": "Yg=="}], "n": [1, True], "e": []}, {"x": [2.0]}]
    for verb, key, results in [
        ("regress", "regress", [42, 3]),
        ("classify", "scores", [[["", 42]], [["", 3]]]),
        ("classify", "classify", [[["80", 42]], [["2", 3]]]),
    ]:
        request = {"signature_name": key, "examples": examples}
        assert server.rest(f"/m:{verb}", request) == (200, {"results": results})
    request = {"signature_name": "regress", "context": {"x": math.inf}, "examples": [{}, {"n": 1}]}
    assert server.rest("/m:regress", request) == (200, {"results": [math.inf] * 2})


@pytest.mark.parametrize(
    ("method", "path", "status", "fragment"),
    [
        ("GET", "/index", 404, "there is nothing at '/index'"),
        ("GET", "/v1/foo", 400, "Malformed request"),
        ("GET", "/v1/models", 400, "Missing model name"),
        ("GET", "/v1/models/m:predict", 400, "Malformed request"),
        ("GET", "/v1/models/../../etc/passwd", 400, "Malformed request"),
        ("GET", "/v1/models/other", 404, "Could not find any versions of model other"),
        ("GET", "/v1/models/m/versions/8", 404, "Could not find version 8 of model m"),
        ("PUT", "/v1/models/m:predict", 400, "Malformed request"),
        ("OPTIONS", "/v1/models/m:predict", 400, "Malformed request"),
        ("POST", "/v1/models/m/metadata", 400, "Malformed request"),
        ("POST", "/v1/models/m/versions/one:regress", 400, "Malformed request"),
        ("POST", "/v1/models/m/versions/7/labels/stable:regress", 400, "Malformed request"),
        ("POST", f"/v1/models/m/versions/{2**63}:regress", 400, "Failed to convert version"),
        ("POST", "/v1/models/half:predict", 404, "Servable not found for request: Latest(half)"),
        ("POST", "/v1/models/m/versions/0:predict", 404, "Specific(m, 0)"),
        ("POST", "/v1/models/m/labels/later:predict", 404, "Specific(m, 200)"),
        ("POST", "/v1/models/m/labels/x:predict", 400, "Unrecognized servable version label"),
        ("POST", "/v1/models/%1B%5B2J%0A:predict", 404, r"Latest(\x1b[2J\n)"),
    ],
)
def test_wrong_paths(server, method, path, status, fragment):
    response, text = server.send(method, path, '{"instances": [1]}' if method == "POST" else None)
    assert response.status == status
    assert list(json.loads(text)) == ["error"]
    assert fragment in json.loads(text)["error"]


@pytest.mark.parametrize(
    ("body", "fragment"),
    [
        ("", "JSON Parse error: The document is empty"),
        ("instances = [1, 2]", "JSON Parse error: Invalid value"),
        (b'{"instances": ["\xff"]}', "JSON Parse error"),
        ("[1]", "must be a JSON object"),
        ("{}", "Missing 'inputs' or 'instances' key"),
        ('{"signature_name": 100}', "'signature_name' key must be a string value."),
        ('{"signature_name": "nope", "inputs": 1}', "signature 'nope' not found"),
        ('{"instances": [1], "inputs": [1]}', "Not formatted correctly"),
        ('{"instances": 1}', "must be a list"),
        ('{"instances": []}', "No values in 'instances'"),
        ('{"instances": ["1"]}', "input 'x': the string '1' is not of expected type: float"),
        ('{"instances": [1.5, true]}', "true is not of expected type: float"),
        ('{"instances": [1.5, null]}', "Null is not of expected type: float"),
        ('{"instances": [[1, 2], [3]]}', "lists at level 1 differ in size"),
        ('{"instances": [[1], 2]}', "level 1 has both lists and single values"),
        ('{"instances": [{"x": 1}, 2]}', "instance 1 is not an object with the keys 'x'"),
        ('{"instances": [{"z": 1}]}', "has no input 'z'; its inputs are 'x'"),
        ('{"inputs": {"z": 1}}', "has no input 'z'"),
        ('{"inputs": {}}', "input 'x' is missing"),
        ('{"signature_name": "two", "instances": [1]}', "must be an object of named inputs"),
        ('{"signature_name": "total", "instances": [1]}', "has no rows; use 'inputs'"),
        ('{"signature_name": "int32", "instances": [1.0]}', "not of expected type: int32"),
        ('{"signature_name": "uint8", "instances": [256]}', "outside the range of uint8"),
        ('{"signature_name": "uint64", "instances": [-1]}', "outside the range of uint64"),
        ('{"signature_name": "bool", "instances": [1]}', "not of expected type: bool"),
        ('{"signature_name": "string", "instances": [{"b64": "a*"}]}', "not in base64"),
        ('{"signature_name": "string", "instances": [[{"b": "a"}]]}', 'must be {"b64"'),
        ('{"signature_name": "string", "instances": ["\\ud800"]}', "surrogate"),
        pytest.param('{"inputs":' + "[" * 65 + "]" * 65 + "}", "more than 64 deep", id="rank"),
        pytest.param('{"inputs":' + "[" * 200_000 + "]" * 200_000 + "}", "deep", id="depth"),
    ],
)
def test_wrong_predictions(server, body, fragment):
    status, answer = server.rest("/m:predict", body)
    assert status == 400
    assert fragment in answer["error"]


@pytest.mark.parametrize(
    ("fields", "fragment"),
    [
        ({}, "needs the key 'examples'"),
        ({"examples": {}}, "list/array"),
        ({"examples": []}, "it has no examples"),
        ({"examples": [[{}]]}, "Example must be JSON object"),
        ({"examples": [{}], "context": [1]}, "Example must be JSON object"),
        ({"examples": [{"x": [1, None]}]}, "has element with unexpected JSON type: Null"),
        ({"examples": [{"x": [[1], 2]}]}, "has element with unexpected JSON type: Array"),
        ({"examples": [{"x": {"a": 1}}]}, "has element with unexpected JSON type: Object"),
        ({"examples": [{"x": [10, 10.0]}]}, "has 10.0 among int64 values"),
        ({"examples": [{"x": 2**63}]}, "feature 'x': a number is outside the range of int64"),
        ({"examples": [{"y": 1.0}]}, "required"),
        ({"examples": [{}], "signature_name": ""}, "use predict"),
    ],
)
def test_wrong_examples(server, fields, fragment):
    status, answer = server.rest("/m:regress", {"signature_name": "regress"} | fields)
    assert status == 400
    assert fragment in answer["error"]


def test_what_cannot_be_done_is_named(server, tmp_path):
    status, answer = server.rest("/m:predict", {"signature_name": "python", "inputs": 1})
    assert (status, "PyFunc" in answer["error"]) == (501, True)
    assert server.predict([1], "complex64") == 501
    (tmp_path / "secret").write_text("secret")
    assert server.predict(str(tmp_path / "secret"), "file") == 403


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_bodies_as_windows_saves_them(server, encoding):
    body = '{"instances":\r\n [1]}\r\n'.encode(encoding)
    assert server.rest("/m:predict", body) == (200, {"predictions": [2.5]})


def test_gzip(server):
    zipped = {"Content-Encoding": "gzip"}
    body = gzip.compress(b'{"instances": [1]}')
    assert server.rest("/m:predict", body, zipped) == (200, {"predictions": [2.5]})
    assert server.rest("/m:predict", body[:-9], zipped)[0] == 400
    assert server.rest("/m:predict", body, {"Content-Encoding": "br"})[0] == 400


def test_curl(server, tmp_path):
    def curl(*options):
        url = f"http://127.0.0.1:{server.port}/v1/models/m:predict"
        command = ["curl", "-sS", "--noproxy", "*", "-w", " %{http_code}", *options, url]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    assert curl("-d", '{"instances": [1.0,2.0,5.0]}') == '{"predictions":[2.5,3.0,4.5]} 200'
    # For a body this long, curl asks before it sends.
    (tmp_path / "long").write_text('{"inputs": 1' + " " * 1_500_000 + "}")
    assert curl("-d", f"@{tmp_path}/long") == '{"outputs":2.5} 200'
    assert curl("-d", f"@{tmp_path}/long", "-H", "Transfer-Encoding: chunked").endswith(" 200")
    assert curl("-d", f"@{tmp_path}/long", "-d", f"@{tmp_path}/long").endswith(" 413")


def test_metrics(server):
    def samples():
        page = server.send("GET", "/monitoring/prometheus/metrics")[1].decode()
        families = text_string_to_metric_families(page)
        return {
            (x.name.removeprefix(":tensorflow:serving:"), *sorted(x.labels.values())): x.value
            for family in families
            for x in family.samples
        }

    before = samples()
    server.predict(1), server.predict(1), server.predict("a"), server.predict(1, path="/made_up")
    after = samples()
    for key, rise in {
        ("request_count", "OK", "m"): 2,
        ("request_count", "INVALID_ARGUMENT", "m"): 1,
        ("request_count", "", "NOT_FOUND"): 1,
        ("request_latency_count", "REST", "m", "predict"): 2,
        ("runtime_latency_count", "Predict", "csm", "m"): 2,
    }.items():
        assert after[key] - before.get(key, 0) == rise
