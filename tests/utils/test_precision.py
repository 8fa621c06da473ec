"""Of torch's settings, which a CPU can show. tests/test_gpu.py compares the numbers."""

import os
import subprocess
import sys

import torch

from toposom.utils.precision import exact_float32

# In a process of its own: torch reads the variable as it starts, and its settings are global.
SCRIPT = """
import torch
from toposom.utils.precision import exact_float32
backends = torch.backends
def check(read):
    before = read()
    with exact_float32():
        assert not backends.cuda.matmul.allow_tf32 and not backends.cudnn.allow_tf32
        assert torch.get_float32_matmul_precision() == "highest" and backends.cudnn.deterministic
        assert read() != before
    assert read() == before
backends.cudnn.deterministic = True
assert backends.cuda.matmul.allow_tf32
check(lambda: backends.cuda.matmul.allow_tf32)
check(lambda: backends.cudnn.allow_tf32)
torch.set_float32_matmul_precision("medium")
check(torch.get_float32_matmul_precision)
if hasattr(backends, "fp32_precision"):
    torch.set_float32_matmul_precision("highest")
    backends.fp32_precision = backends.cuda.matmul.fp32_precision = "tf32"
    backends.cudnn.rnn.fp32_precision = "ieee"
    for operation in (backends.cuda.matmul, backends.cudnn.conv):
        check(lambda: operation.fp32_precision)
"""


def test_each_way_of_asking_for_tf32_is_overridden_and_put_back():
    """Torch's own flags stand in for a GPU."""
    environment = os.environ | {"TORCH_ALLOW_TF32_CUBLAS_OVERRIDE": "1"}
    command = [sys.executable, "-W", "error", "-c", SCRIPT]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_autocast_is_off():
    matrix = torch.ones(2, 2)
    with torch.autocast("cpu"):
        with exact_float32():
            assert (matrix @ matrix).dtype == torch.float32
        assert (matrix @ matrix).dtype == torch.bfloat16
