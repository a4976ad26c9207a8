"""Small tables of text, written from known values."""

from pathlib import Path

import numpy as np

from pbrl_gym.sources import Recording

N = 40
A, B = np.random.default_rng(0).normal(size=(2, N)).round(4)


def rows(template, first=0, last=N):
    return "".join(
        template.format(i=i, t=f"{(i - 5) * 2.5e-11:.6e}", ps=25 * i, ns=i / 40, a=A[i], b=B[i])
        + "\n"
        for i in range(first, last)
    )


def load(folder, text, channel=None, **keywords):
    path = Path(folder) / "trace.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return Recording.from_file(path, channel, **keywords)


def european(text):
    return text.replace(",", ";").replace(".", ",")
