"""Run every benchmark, or those named: `python -m benchmarks learn rounds`."""

import importlib
import os
import sys

from benchmarks.harness import ONE_THREAD, ROOT

os.environ.update(ONE_THREAD, TF_CPP_MIN_LOG_LEVEL="3")


def main() -> None:
    """Print each benchmark's table as it finishes."""
    from pbrl_gym.experiments.output import table

    found = sorted(path.stem[6:] for path in ROOT.glob("benchmarks/bench_*.py"))
    if unknown := set(sys.argv[1:]) - set(found):
        sys.exit(f"no benchmark {', '.join(unknown)}: choose from {', '.join(found)}")
    for name in sys.argv[1:] or found:
        rows = []
        for row in importlib.import_module(f"benchmarks.bench_{name}").run():
            sign = "≥" if row.higher_is_better else "≤"
            target = "" if row.target is None else f"{sign} {row.target:,g} {row.verdict}"
            figure = f"{row.figure:,.0f}" if abs(row.figure) >= 100 else f"{row.figure:.3g}"
            rows.append((row.job, row.ours, row.peer, figure, target))
        header = "Job", "pbrl-gym", "Peer", "Figure", "Target"
        print(f"\n### {name}\n\n{table(header, rows)}", flush=True)


if __name__ == "__main__":
    main()
