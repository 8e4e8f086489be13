import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from fastapi.testclient import TestClient

from ovalis.gauging.calibration import Calibration
from ovalis.io.images import write_image
from ovalis.web.app import create_app
from tests.pictures import THREE_HOLES, plate

TOKEN = "a-long-enough-secret"
SPEC = """unit = "mm"
holes = [{diameter = 2.4, tolerance = 0.2, count = 2}, {diameter = 4, tolerance = 0.2, count = 1}]
"""


@pytest.fixture
def client(tab):
    return tab().client


@pytest.fixture
def served(folder, tmp_path):
    """The address of the real command on loopback, with a spec and a calibration."""
    (tmp_path / "part.toml").write_text(SPEC)
    Calibration.even(0.1, 200, 160).save(tmp_path / "camera.json")
    options = [
        "--model",
        "round",
        "--port",
        "0",
        "--spec",
        "part.toml",
        "--calibration",
        "camera.json",
    ]
    command = [sys.executable, "-m", "ovalis", "serve", folder, *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, cwd=tmp_path) as process:
        try:
            yield next(url[0] for line in process.stderr if (url := re.search(r"http://\S+", line)))
        finally:
            process.kill()


def test_many_clients_get_the_commands_answers(served, folder, run, tmp_path):
    write_image(folder / "b.png", plate(THREE_HOLES[:2]))
    run("detect", folder / "a.png", "--calibration", "camera.json", "--json", "found.json")
    run(
        "inspect", folder, "--spec", "part.toml", "--calibration", "camera.json", "--json", "v.json"
    )
    (expected,) = json.loads((tmp_path / "found.json").read_text())["images"]
    verdicts = json.loads((tmp_path / "v.json").read_text())["parts"]
    assert [verdict["passed"] for verdict in verdicts] == [True, False, True]
    with (
        httpx.Client(base_url=served, trust_env=False, timeout=60) as client,
        ThreadPoolExecutor(16) as pool,
    ):
        body = (folder / "a.png").read_bytes()
        answers = pool.map(lambda _: client.post("api/detect?name=a.png", content=body), range(32))
        assert all(answer.json() == expected for answer in answers)
        assert client.post("api/detect", files={"any": ("a.png", body)}).json() == expected
        for verdict in verdicts:
            file = verdict["image"], (folder / verdict["image"]).read_bytes()
            assert client.post("api/inspect", files={"image": file}).json() == verdict
        assert client.get("api/health").json()["status"] == "ok"
        assert {"/api/detect", "/api/inspect"} < set(client.get("openapi.json").json()["paths"])


def test_bad_forms_and_a_missing_spec_get_their_reason(client, folder):
    file = "a.png", (folder / "a.png").read_bytes()
    for route, form, reason in (
        ("detect", {"files": {"a": file, "b": file}}, "Too many files"),
        ("detect", {"files": {"a": file}, "data": {"threshold": "0.3"}}, "go in the query"),
        (
            "detect",
            {"content": b"x", "headers": {"content-type": "multipart/form-data"}},
            "boundary",
        ),
        ("inspect", {"files": {"a": file}}, "--spec"),
        ("inspect?rims=inner", {"files": {"a": file}}, "no such option"),
    ):
        answer = client.post(f"/api/{route}", **form)
        assert 400 <= answer.status_code < 500 and reason in answer.json()["detail"]


@pytest.mark.parametrize(
    ("query", "body", "reason"),
    [
        ("", b"junk", "not a readable image"),
        ("", b"", "not a readable image"),
        ("model=knots", None, "no model"),
        ("model=/tmp", None, "no model"),
        ("threshold=25", None, "0 to 1"),
        ("rims=x", None, "rims"),
        ("treshold=0.3", None, "'treshold': there is no such option"),
    ],
)
def test_bad_requests_get_their_reason(client, folder, query, body, reason):
    answer = client.post(
        f"/api/detect?{query}", content=(folder / "a.png").read_bytes() if body is None else body
    )
    assert 400 <= answer.status_code < 500 and reason in answer.json()["detail"]


def test_an_oversized_upload_with_or_without_a_length(client, monkeypatch):
    monkeypatch.setattr("ovalis.web.uploads.MAX_UPLOAD_BYTES", 1000)
    for body in (bytes(2000), iter([bytes(600)] * 3)):
        assert client.post("/api/detect", content=body).status_code == 413


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "site.example"},
        {"origin": "http://site.example"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
    ],
)
def test_other_sites_are_refused(client, headers):
    assert client.get("/api/page/folder", headers=headers).status_code == 403
    assert client.get("/api/page/folder", headers={"origin": "http://127.0.0.1"}).status_code == 200


def test_another_address_needs_a_token(run, folder, find_round):
    assert "needs --token" in run("serve", "--host", "0.0.0.0").err
    client = TestClient(create_app(folder, {"round": find_round}, TOKEN))
    assert (
        client.get("/api/page/folder", headers={"authorization": "Bearer wrong"}).status_code == 401
    )
    assert (
        client.get("/api/page/folder", headers={"authorization": f"Bearer {TOKEN}"}).status_code
        == 200
    )


def test_nothing_outside_the_folder_is_served_or_written(tab, folder, tmp_path):
    secret = tmp_path / "secret.png"
    secret.write_bytes((folder / "a.png").read_bytes())
    (folder / "link.png").symlink_to(secret)
    (folder / "up").symlink_to(tmp_path)
    page = tab()
    assert page.folder["images"] == ["a.png", "b.png", "c.png"]
    for name in ("../secret.png", str(secret), "link.png", "up/secret.png", "a\0.png", "x" * 5000):
        assert page.send("image", name=name).status_code == 404
        example = {"like": ["40,50"], "example_image": name}
        assert page.send("view", {"image": "a.png", "settings": example}).status_code == 404
    other = (folder / "a.png").read_bytes() + b"\0"
    for name, saved in (
        ("../secret.png", "secret.png"),
        ("link.png", "link-2.png"),
        ("a.png", "a-2.png"),
        ("labels.csv", "labels.csv.png"),
    ):
        assert page.ask("image", other, name=name) == {"name": saved}
    assert secret.read_bytes() == (folder / "a.png").read_bytes() != other
