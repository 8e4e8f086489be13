import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest

from ovalis.detectors.runtime import Network


@pytest.mark.parametrize(("provider", "shared"), [("Dml", False), ("CPU", True)])
def test_threads_take_turns_only_with_direct_ml(tmp_path, monkeypatch, provider, shared):
    inside, most = [], []

    def run(*_):
        inside.append(1)
        time.sleep(0.02)
        most.append(len(inside))
        return [inside.pop()]

    answers = {
        "get_providers": [f"{provider}ExecutionProvider"],
        "get_inputs": [],
        "get_outputs": [],
    }
    session = Mock(run=run, **{f"{name}.return_value": value for name, value in answers.items()})
    monkeypatch.setattr("onnxruntime.InferenceSession", lambda *_: session)
    (tmp_path / "network.onnx").touch()
    network = Network(tmp_path / "network.onnx", 1)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: network(), range(12)))
    assert (max(most) > 1) == shared
