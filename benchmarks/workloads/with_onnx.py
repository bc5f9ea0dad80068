"""`resnet-infer` in ONNX Runtime, as PyTorch exports it."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from shapes import DATA, THREADS, Step


def make_step(workload: str) -> Step:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    with tempfile.NamedTemporaryFile(suffix=".onnx") as model:
        exporter = Path(__file__).with_name("with_torch.py")
        subprocess.run([sys.executable, exporter, model.name], check=True)
        session = onnxruntime.InferenceSession(model.name, options)
    x = np.random.default_rng(0).standard_normal(DATA[workload][0], np.float32)
    inputs = {session.get_inputs()[0].name: x}
    return lambda: session.run(None, inputs)
