import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from fastapi.testclient import TestClient

from ovalis.io.sets import read_set
from ovalis.web.app import create_app
from tests.pictures import read_rows

HOLE = {"cx": 40.0, "cy": 50.0, "a": 12.0, "b": 12.0, "theta": 0.0, "label": "=hole"}
TOKEN = "a-long-enough-secret"


@pytest.fixture
def client(folder, find_round):
    return TestClient(create_app(folder, {"round": find_round}), "http://127.0.0.1")


def test_many_clients_get_the_commands_answer(serve, folder, run, tmp_path):
    run("detect", folder / "a.png", "--json", "out.json")
    (expected,) = json.loads((tmp_path / "out.json").read_text())["images"]
    _, address = serve()
    with (
        httpx.Client(base_url=address, trust_env=False, timeout=60) as client,
        ThreadPoolExecutor(16) as pool,
    ):
        answers = pool.map(
            lambda _: client.post(
                "api/detect?name=a.png", content=(folder / "a.png").read_bytes()
            ).json(),
            range(64),
        )
        assert all(answer == expected for answer in answers)
        assert client.get("api/health").json()["status"] == "ok"
        assert "/api/detect" in client.get("openapi.json").json()["paths"]


@pytest.mark.parametrize(
    ("query", "body", "reason"),
    [
        ("", b"junk", "not a readable image"),
        ("", b"", "not a readable image"),
        ("model=knots", None, "no model"),
        ("model=/tmp", None, "no model"),
        ("threshold=25", None, "0 to 1"),
        ("rims=x", None, "rims"),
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


def test_nothing_outside_the_folder_is_served_or_written(client, folder, tmp_path):
    secret = tmp_path / "secret.png"
    secret.write_bytes((folder / "a.png").read_bytes())
    (folder / "link.png").symlink_to(secret)
    (folder / "up").symlink_to(tmp_path)
    assert [image["name"] for image in client.get("/api/page/folder").json()["images"]] == [
        "a.png",
        "b.png",
        "c.png",
    ]
    for name in ("../secret.png", str(secret), "link.png", "up/secret.png", "a\0.png", "x" * 5000):
        assert client.get("/api/page/image", params={"name": name}).status_code == 404
    other = (folder / "a.png").read_bytes() + b"\0"
    for name, saved in (
        ("../secret.png", "secret.png"),
        ("link.png", "link-2.png"),
        ("a.png", "a-2.png"),
        ("labels.csv", "labels.csv.png"),
    ):
        assert client.post("/api/page/image", params={"name": name}, content=other).json() == {
            "name": saved
        }
    assert secret.read_bytes() == (folder / "a.png").read_bytes() != other
    (folder / "labels.csv").symlink_to(tmp_path / "elsewhere.csv")
    assert client.post("/api/page/labels?name=a.png", json={"add": [HOLE]}).status_code == 400


def test_changes_merge_and_can_be_sent_twice(client, folder):
    for change in (
        {"add": [HOLE]},
        {"add": [HOLE | {"cx": 99}]},
        {"add": [HOLE]},
        {"reviewed": True},
    ):
        client.post("/api/page/labels?name=a.png", json=change)
    client.post("/api/page/labels?name=b.png", json={"add": [HOLE]})
    client.post("/api/page/labels?name=c.png", json={"reviewed": True})
    assert [(image.name, image.ellipses.label.tolist()) for image in read_set(folder)] == [
        ("a.png", ["=hole"] * 2),
        ("c.png", []),
    ]


def test_a_users_own_file_keeps_its_meaning(client, folder):
    own = "Image;cx;cy;a;b;theta;Note\nA.PNG;1,5;2;3;3;0;checked twice\n"
    (folder / "labels.csv").write_text(own)
    client.post("/api/page/labels?name=b.png", json={"add": [HOLE]})
    assert [(image.name, len(image.ellipses)) for image in read_set(folder)] == [
        ("a.png", 1),
        ("b.png", 1),
        ("c.png", 0),
    ]
    assert read_rows(folder / "labels.csv")[0]["note"] == "checked twice"
    assert (folder / "labels.csv.original").read_text() == own


def test_rows_of_a_folder_that_was_moved_away_stay_its_own(client, folder):
    (folder / "tue").mkdir()
    (folder / "a.png").rename(folder / "tue/0.png")
    rows = "image,cx,cy,a,b,theta\nmon/0.png,1,1,3,3,0\ntue/0.png,2,2,3,3,0\n"
    (folder / "labels.csv").write_text(rows)
    answer = client.post("/api/page/labels?name=tue/0.png", json={"add": [HOLE]}).json()
    assert [outline["cx"] for outline in answer["outlines"]] == [2, 40]
    saved = [(row["image"], row["cx"]) for row in read_rows(folder / "labels.csv") if row["cx"]]
    assert saved == [("mon/0.png", "1.0"), ("tue/0.png", "2.0"), ("tue/0.png", "40.0")]
