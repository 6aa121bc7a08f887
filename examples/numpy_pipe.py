"""Despeckles NumPy arrays through one running `speckless` command.

    from numpy_pipe import Despeckler

    with Despeckler("--blend", "0.8") as despeckle:
        clean = [despeckle(image) for image in images]
"""

import io
import shutil
import subprocess
from types import SimpleNamespace

import numpy as np


class Despeckler:
    """Starts the command once. `flags` are options of `speckless despeckle`, and `command` runs Speckless."""

    def __init__(self, *flags, command=None):
        # `which` finds the speckless.cmd that npm installs on Windows.
        command = command or [shutil.which("speckless") or "speckless"]
        arguments = [*command, "despeckle", "-", "-o", "-", "--npy", *flags]
        self.process = subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def __call__(self, array):
        """Returns the despeckled image (height, width[, channels]) or cine (frames, height, width[, channels])."""
        # NumPy seeks in a real file, which a pipe does not support, so it gets a buffer and a bare `read`.
        request = io.BytesIO()
        np.save(request, array, allow_pickle=False)
        try:
            self.process.stdin.write(request.getbuffer())
            self.process.stdin.flush()
            return np.lib.format.read_array(SimpleNamespace(read=self.process.stdout.read))
        except (BrokenPipeError, EOFError, ValueError) as error:
            raise RuntimeError(f"speckless exited with code {self.process.wait()}; its message is on stderr") from error

    def close(self):
        self.process.communicate()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
