"""Running an ONNX network."""

import threading
from contextlib import nullcontext
from pathlib import Path

import onnxruntime

from ovalis.arrays import Array
from ovalis.errors import OvalisError
from ovalis.limits import MAX_WEIGHT_BYTES, read_limited

# Named, because other providers that come with onnxruntime call a remote service.
_PROVIDERS = ("CUDAExecutionProvider", "DmlExecutionProvider", "CPUExecutionProvider")


class Network:
    """Callable from any thread."""

    def __init__(self, path: Path, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        options.enable_mem_pattern = False  # it keeps a plan for every image size that it meets
        # Idle workers would otherwise spin on the cores that the edge fit needs next.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        providers = [name for name in _PROVIDERS if name in onnxruntime.get_available_providers()]
        self.path, weights = path, read_limited(path, MAX_WEIGHT_BYTES)
        try:
            self._session = onnxruntime.InferenceSession(weights, options, providers)
        except Exception as error:  # onnxruntime's errors share no other base
            raise OvalisError(f"{path} is damaged: it is not a network that can be run") from error
        # DirectML allows only one thread at a time in a session.
        is_direct_ml = "DmlExecutionProvider" in self._session.get_providers()
        self._turn = threading.Lock() if is_direct_ml else nullcontext()
        self._inputs = [entry.name for entry in self._session.get_inputs()]
        self.output_shapes = [entry.shape for entry in self._session.get_outputs()]

    def __call__(self, *inputs: Array) -> list[Array]:
        with self._turn:
            return list(self._session.run(None, dict(zip(self._inputs, inputs, strict=True))))
