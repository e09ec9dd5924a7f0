"""The engine's kernels for an x86 CPU, from kernels.cpp. They are compiled on first use, and kept for later runs.

They are plain C functions that take addresses, so they need no headers of torch and compile in seconds. Without a
compiler, `has_kernels` is False and the engine uses torch's operators.
"""

import ctypes
import hashlib
import logging
import math
import mmap
import os
import shlex
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

logger = logging.getLogger(__name__)

_INSTRUCTIONS = {
    "AVX2": "-mavx2 -mfma -mtune=skylake",
    "AVX512": "-march=skylake-avx512 -mprefer-vector-width=512",
}.get(torch.backends.cpu.get_cpu_capability())
_SOURCE = Path(__file__).with_suffix(".cpp")

PANEL = 32 if torch.backends.cpu.get_cpu_capability() == "AVX512" else 16  # the columns that fill two registers
PAGE = 32  # positions in a page of the KV cache


def has_kernels(device: torch.device, dtype: torch.dtype) -> bool:
    return device.type == "cpu" and dtype in _libraries()


class PackedLinear:
    """A linear layer whose weights are laid out in the order in which they are read. It computes in float32.

    With few rows, the time goes into reading the weights. So float32 weights that bfloat16 holds exactly, as it does
    those of most published models, are stored in it. That changes no bit of the result.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        self._dtype, (self._columns, self._depth), weight = weight.dtype, weight.shape, weight.contiguous()
        if weight.dtype == torch.float32 and _call(weight.dtype, "fits_bfloat16", weight, weight.numel()):
            weight = weight.bfloat16()
        self._bias = pad(torch.zeros(self._columns) if bias is None else bias.float(), (0, -self._columns % PANEL))
        self._panels = lazy_zeros(len(self._bias), self._depth, dtype=weight.dtype)
        _call(weight.dtype, "pack", weight, self._panels, *weight.shape)

    def __call__(self, inputs: Tensor) -> Tensor:
        if inputs.shape[-1] != self._depth:
            raise ValueError(f"A layer with {self._depth} inputs got {inputs.shape[-1]}.")
        inputs = inputs.float().contiguous()
        output, rows = inputs.new_empty(*inputs.shape[:-1], len(self._bias)), inputs.numel() // self._depth
        _call(self._panels.dtype, "matmul", inputs, self._panels, self._bias, output, rows, *self._panels.shape)
        if output.shape[-1] != self._columns:
            output = output[..., : self._columns].contiguous()
        return output.to(self._dtype)


def add_and_norm(stream: Tensor, change: Tensor | None, weight: Tensor, epsilon: float, dtype: torch.dtype) -> Tensor:
    """Add `change` to the float32 `stream` in place, and return its RMSNorm in `dtype`. All are [N, D]."""
    output = torch.empty_like(stream, dtype=dtype)
    _call(dtype, "add_and_norm", stream, change, weight, output, *stream.shape, float(epsilon))
    return output


def rotate(states: Tensor, heads: int, cos: Tensor, sin: Tensor, norms: Tensor | None, epsilon: float) -> Tensor:
    """The first `heads` of `states`, [N, H, D], with rotary embeddings in place, after RMSNorm by `norms`."""
    rows, _, width = states.shape
    _call(states.dtype, "rotate", states, cos, sin, norms, rows, states.stride(0), heads, width, float(epsilon))
    return states[:, :heads]


def norm_backward(inputs: Tensor, weight: Tensor, epsilon: float, gradient: Tensor) -> Tensor:
    """The gradient of RMSNorm's inputs, from that of its output. All but the float32 weight are [N, D]."""
    output = torch.empty_like(inputs)
    _call(inputs.dtype, "norm_backward", inputs, weight, gradient.contiguous(), output, *inputs.shape, float(epsilon))
    return output


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    """[N, D], [N, D] -> [N, D]. The rows of both are equally far apart."""
    output = gate.new_empty(gate.shape)
    _call(output.dtype, "swiglu", gate, up, gate.stride(0), output, *output.shape)
    return output


def swiglu_backward(gate: Tensor, up: Tensor, gradient: Tensor) -> tuple[Tensor, Tensor]:
    """The gradients of a contiguous gate and up, from that of the output."""
    of_gate, of_up = torch.empty_like(gate), torch.empty_like(up)
    _call(gate.dtype, "swiglu_backward", gate, up, gradient.contiguous(), of_gate, of_up, gate.numel())
    return of_gate, of_up


def new_pages(count: int, like: Tensor) -> Tensor:
    """Pages for one layer's keys and values. `like` is a key, [N, H, D]."""
    _, heads, width = like.shape
    return lazy_zeros(count, heads, PAGE * (2 * width + -width % PANEL), dtype=like.dtype)


def store(pages: Tensor, key: Tensor, value: Tensor, sources: Tensor, slots: Tensor) -> None:
    """Write the tokens `sources` of key and value, [N, H, D], to `slots`: a page times PAGE, plus a place in it."""
    _call(pages.dtype, "store", pages, *_strided(key), *_strided(value), sources, slots, len(slots), *key.shape[1:])


def attend(query: Tensor, pages: Tensor, table: Tensor, positions: Tensor, scale: float, window: int | None) -> Tensor:
    """Each row's attention over the pages that its row of `table` lists, up to its position. [N, H, G, D] -> same."""
    output, sizes = query.new_empty(query.shape), (table.shape[1], *query.shape, window or sys.maxsize)
    _call(pages.dtype, "attend", pages, table.contiguous(), positions, *_strided(query), output, *sizes, float(scale))
    return output


def sample(logits: Tensor, uniforms: Tensor, temperature: float) -> tuple[Tensor, Tensor]:
    """A token for each row by inverse transform sampling, and its log-prob. [B, V], [B] -> [B], [B]."""
    logits, uniforms = logits.float().contiguous(), uniforms.float().contiguous()
    tokens, logprobs = torch.empty(len(logits), dtype=torch.long), torch.empty_like(uniforms)
    _call(torch.float32, "sample", logits, uniforms, tokens, logprobs, *logits.shape, 1 / temperature)
    return tokens, logprobs


def lazy_zeros(*shape: int, dtype: torch.dtype) -> Tensor:
    """Zeros that take no memory until they are written, and then take it in huge pages, which are read faster."""
    memory = mmap.mmap(-1, math.prod(shape) * dtype.itemsize, flags=mmap.MAP_PRIVATE)
    with suppress(OSError):  # not every Linux has them
        memory.madvise(mmap.MADV_HUGEPAGE)
    return torch.frombuffer(memory, dtype=dtype).view(shape)


def _strided(rows: Tensor) -> tuple[Tensor, int]:
    """The tensor with each of its rows in one piece, and the distance between them."""
    rows = rows if rows[0].is_contiguous() else rows.contiguous()
    return rows, rows.stride(0)


def _call(dtype: torch.dtype, name: str, *arguments: Tensor | int | float | None) -> int:
    return int(getattr(_libraries()[dtype], name)(*map(_as_c, arguments)))


def _as_c(value: Any) -> Any:
    if isinstance(value, int):
        return ctypes.c_int64(value)
    if isinstance(value, float):
        return ctypes.c_float(value)
    return None if value is None else ctypes.c_void_p(value.data_ptr())


@cache
def _libraries() -> dict[torch.dtype, ctypes.CDLL]:
    if sys.platform != "linux" or _INSTRUCTIONS is None:
        return {}
    try:
        return {dtype: ctypes.CDLL(_compiled(dtype)) for dtype in (torch.float32, torch.bfloat16)}
    except (AttributeError, OSError, RuntimeError, ValueError) as error:
        logger.warning(
            "The sampler's CPU kernels cannot be built (%s), so sampling is slower. They need g++, or another "
            "compiler named by CXX, and a folder to write to, which is ~/.cache unless XDG_CACHE_HOME names one.",
            error,
        )
        return {}


def _compiled(dtype: torch.dtype) -> str:
    flags = f"-std=c++17 -O3 -fopenmp -fno-trapping-math -fno-math-errno -shared -fPIC {_INSTRUCTIONS}"
    flags += f" -DPANEL={PANEL} -DPAGE={PAGE} -DBFLOAT16={int(dtype == torch.bfloat16)}"
    digest = hashlib.sha256(_SOURCE.read_bytes() + flags.encode()).hexdigest()[:16]
    library = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "stepward", f"kernels-{digest}.so")
    if not library.is_file() or not _is_intact(library.read_bytes()):
        library.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=library.parent) as folder:  # other processes may be building it too
            built, compiler = Path(folder, library.name), os.environ.get("CXX", "").strip() or "g++"
            command = [*shlex.split(compiler), *flags.split(), str(_SOURCE), "-o", str(built)]
            done = subprocess.run(command, input="", capture_output=True, text=True, errors="replace", check=False)
            if done.returncode:
                raise RuntimeError(f"{compiler} failed: {done.stderr.strip()[:300]}")
            built.write_bytes((code := built.read_bytes()) + hashlib.sha256(code).digest())
            _ = ctypes.CDLL(str(built)).sample  # what a wrong compiler has made must not stay in the cache
            built.replace(library)
    return str(library)


def _is_intact(library: bytes) -> bool:
    """A library ends in its checksum. Loading one that was cut short would kill the process with "Bus error"."""
    return hashlib.sha256(library[:-32]).digest() == library[-32:]
