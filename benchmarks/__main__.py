"""Run every benchmark, or those named: `python -m benchmarks learn rounds`."""

import importlib
import os
import sys

from benchmarks.harness import HEADER, ONE_THREAD, ROOT

os.environ.update(ONE_THREAD, TF_CPP_MIN_LOG_LEVEL="3")
sys.stdout.reconfigure(encoding="utf-8")


def main() -> None:
    """Print each benchmark's table as it finishes."""
    from pbrl_gym.experiments.output import table

    found = sorted(path.stem[6:] for path in ROOT.glob("benchmarks/bench_*.py"))
    if unknown := set(sys.argv[1:]) - set(found):
        sys.exit(f"no benchmark {', '.join(unknown)}: choose from {', '.join(found)}")
    for name in sys.argv[1:] or found:
        rows = [row.cells() for row in importlib.import_module(f"benchmarks.bench_{name}").run()]
        print(f"\n### {name}\n\n{table(HEADER, rows)}" if rows else "", flush=True)


if __name__ == "__main__":
    main()
