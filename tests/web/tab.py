"""The requests of one tab of the page, without a browser."""

import time
import uuid

from fastapi.testclient import TestClient

HOLE = {"id": "new", "cx": 40.0, "cy": 50.0, "a": 12.0, "b": 12.0, "theta": 0.0, "label": "=hole"}


class Tab:
    def __init__(self, app):
        self.client = TestClient(app, "http://127.0.0.1")
        self.folder = self.client.get("/api/page/folder").json()

    def send(self, route, body=None, **query):
        content = {"content" if isinstance(body, bytes) else "json": body}
        query = {"folder": self.folder["id"], **query}
        method = "GET" if body is None else "POST"
        return self.client.request(method, f"/api/page/{route}", params=query, **content)

    def ask(self, route, body=None, **query):
        answer = self.send(route, body, **query)
        assert answer.status_code == 200, answer.text
        return answer.json()

    def labels(self, image):
        return self.ask("labels", name=image)["labels"]

    def ids(self, image):
        return [outline["id"] for outline in self.labels(image)["outlines"]]

    def change(self, image, **edit):
        """A change as the page makes it from what it sees now."""
        seen = self.ask("labels", name=image)
        start = {} if seen.get("labels") else {"start": []}
        return {"id": uuid.uuid4().hex, "image": image, "picture": seen["picture"], **start, **edit}

    def edit(self, image, **edit):
        return self.ask("labels", self.change(image, **edit))

    def finished(self, kind):
        while (job := self.ask("jobs")[kind])["state"] == "running":
            time.sleep(0.05)
        return job
