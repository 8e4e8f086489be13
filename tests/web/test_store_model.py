"""Random edits from several tabs, with replays, kills, a full disk and another folder.

The model is a dictionary that takes each change once, at the moment when it reaches the disk.
"""

import errno
import itertools
import random
import shutil
from contextlib import suppress

import pytest

from ovalis.io.files import write_text
from ovalis.io.sets import read_set
from ovalis.web.app import create_app
from tests.web.tab import HOLE, Tab

IMAGES = ["a.png", "b.png"]
USERS_FILE = "Image;cx;cy;a;b;theta;Note\na.png;1,50;2;3;3;0;twin\na.png;1,50;2;3;3;0;007\n"
STEPS = 120


class KilledError(Exception):
    pass


class World:
    def __init__(self, folders, models, rng, monkeypatch):
        self.folders, self.models, self.rng = folders, models, rng
        self.serial, self.fault = itertools.count(), None
        self.outboxes, self.sent, self.applied = [[], [], []], [], set()
        self.seen, self.meant, self.ids = {}, {}, {}
        monkeypatch.setattr("ovalis.web.label_store.write_text", self.write)
        for folder in folders:
            self.restart(folder)
            self.ids[folder] = self.server.folder["id"]
            for image in IMAGES:
                self.meant[folder, image] = self.stored(image)

    def write(self, path, text):
        if self.fault == "full disk":
            raise OSError(errno.ENOSPC, "No space left on device")
        if self.fault != "killed before":
            write_text(path, text)
        if self.fault:
            raise KilledError

    def restart(self, folder):
        self.served, self.server = folder, Tab(create_app(folder, self.models))

    def stored(self, image):
        labels = self.server.labels(image)
        return labels and {
            "reviewed": labels["reviewed"],
            "rows": {o["id"]: (o["cx"], o["label"], o["cells"]) for o in labels["outlines"]},
        }

    def look(self, tab):
        image = self.rng.choice(IMAGES)
        self.seen[tab] = self.served, image, self.server.ask("labels", name=image)
        assert self.stored(image) == self.meant[self.served, image]

    def edit(self, tab):
        """An edit to what the tab saw last, however old that is."""
        folder, image, state = self.seen[tab]
        number, labels = next(self.serial), state["labels"]
        found = [HOLE | {"id": f"found{k}", "cx": 10.0 * k} for k in range(3)]
        outlines = labels["outlines"] if labels else found
        some = self.rng.sample(outlines, min(1, len(outlines)))
        edit = self.rng.choice(
            [
                {"add": [HOLE | {"id": f"new{number}", "cx": number + 0.25}]},
                {"alter": {o["id"]: {"cx": number + 0.5} for o in some}},
                {"alter": {o["id"]: {"label": f'=a;"{number}'} for o in some}},
                {"remove": [o["id"] for o in some]},
                {"add": some},  # undoing a deletion
                {"reviewed": self.rng.random() < 0.7},
                {"remove": [o["id"] for o in outlines], "reviewed": False, "release": True},
            ]
        )
        start = {} if labels else {"start": found}
        change = {"id": f"c{number}", "image": image, "picture": state["picture"], **start, **edit}
        self.outboxes[tab].append((folder, change))

    def mean(self, folder, change):
        if change["id"] in self.applied:
            return
        self.applied.add(change["id"])
        before = self.meant[folder, change["image"]]
        if not (before or "start" in change or change.get("add")):
            return
        rows = dict(before["rows"]) if before else {}
        for new in ([] if before else change.get("start", [])) + change.get("add", []):
            rows.setdefault(new["id"], (new["cx"], new["label"], new.get("cells", {})))
        for key, fields in change.get("alter", {}).items():
            if key in rows:
                cx, label, cells = rows[key]
                rows[key] = fields.get("cx", cx), fields.get("label", label), cells
        rows = {key: row for key, row in rows.items() if key not in change.get("remove", [])}
        after = {
            "reviewed": change.get("reviewed", bool(before and before["reviewed"])),
            "rows": rows,
        }
        self.meant[folder, change["image"]] = None if change.get("release") and not rows else after

    def deliver(self, folder, change, fault=None):
        """Whether the tab heard that the change is saved."""
        self.fault, status = fault, None
        before = (self.served / "labels.csv").read_bytes()
        with suppress(KilledError):
            status = self.server.send("labels", change, folder=self.ids[folder]).status_code
        self.fault = None
        if folder != self.served:
            assert status == 410 and (self.served / "labels.csv").read_bytes() == before
            return False
        if status == 200 or fault == "killed after":
            self.mean(folder, change)
            self.sent.append((folder, change))
        if status is None:
            self.restart(folder)
        return status == 200

    def step(self):
        tab, chance = self.rng.randrange(3), self.rng.random()
        if tab not in self.seen or chance < 0.2:
            self.look(tab)
        elif chance < 0.5:
            self.edit(tab)
        elif chance < 0.85:
            faults = [None] * 9 + ["full disk", "killed before", "killed after"]
            own = [entry for entry in self.outboxes[tab] if entry[0] == self.served]
            for entry in (own or self.outboxes[tab])[:1]:
                if self.deliver(*entry, self.rng.choice(faults)):
                    self.outboxes[tab].remove(entry)
        elif chance < 0.97 and self.sent:
            self.deliver(*self.rng.choice(self.sent))
        else:
            self.restart(self.rng.choice(self.folders))


@pytest.mark.parametrize("seed", range(2))
def test_the_labels_end_as_the_user_meant(seed, folder, tmp_path, find_round, monkeypatch):
    (folder / "labels.csv").write_text(USERS_FILE)
    folders = [folder, shutil.copytree(folder, tmp_path / "namesakes")]
    world = World(folders, {"round": find_round}, random.Random(seed), monkeypatch)
    for _ in range(STEPS):
        world.step()
    for served in folders:
        world.restart(served)
        for own, change in itertools.chain(*world.outboxes):
            assert world.deliver(own, change) == (own == served)
        world.restart(served)
        meant = {image: world.meant[served, image] for image in IMAGES}
        assert {image: world.stored(image) for image in IMAGES} == meant
        learnt = {
            image.name: sorted(zip(image.ellipses.cx, image.ellipses.label, strict=True))
            for image in read_set(served)
        }
        assert learnt == {"c.png": []} | {
            image: sorted(row[:2] for row in labels["rows"].values())
            for image, labels in meant.items()
            if labels and labels["reviewed"]
        }
    assert len(world.applied) > STEPS / 6
