#!/bin/sh
# Installs the torch that suits this machine, unless there is one. PyPI's Linux build brings gigabytes of CUDA libraries,
# so without a GPU a CPU build is taken: from pip's own sources if they have one, else from PyTorch's index.
set -eu
python=$1
# The version that all tests run on. It is not in constraints.txt, which would replace the torch of a GPU image.
version=2.13.0

"$python" -c 'import torch' 2>/dev/null && exit 0
if [ "$(uname -s)" != Linux ] || nvidia-smi -L 2>/dev/null | grep -q GPU; then
    exec "$python" -m pip install --quiet "torch==$version"
fi
"$python" -m pip install --quiet "torch==$version+cpu" 2>/dev/null ||
    "$python" -m pip install --quiet "torch==$version" --index-url https://download.pytorch.org/whl/cpu
