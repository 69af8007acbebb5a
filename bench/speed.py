"""Times Knapper and its peers in turns, on the same graphs, from input to outputs."""

import argparse
import dataclasses
import json
import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

import contest
import models
import peers
import report

PRECISIONS = ["int8", "fp32"]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="holds models/ and images/calibration/")
    add("exports", type=Path, help="the folder that export_models.py wrote")
    add("--models", nargs="+", choices=list(models.SIZES), default=list(models.SIZES))
    add("--avx2", nargs="*", default=["yolov5n"], help="models to time with AVX2 alone too")
    add("--precisions", nargs="+", choices=PRECISIONS, default=PRECISIONS)
    add("--threads", nargs="+", type=int, default=[1, 2])
    add("--peers", nargs="*", choices=list(peers.TITLES), default=list(peers.TITLES))
    add("--cache", type=Path, help="keeps the peers' converted models; empty it after an upgrade")
    add("--rounds", type=int, default=3, help="turns for each runtime")
    add("--json", type=Path, help="also writes every variant's time here")
    add("--plot", type=Path, help="an .svg or .png to draw")
    options = parser.parse_args()
    if min(options.rounds, *options.threads) < 1:
        parser.error("--rounds and --threads must be at least 1")
    return options


def peak_rates(scratch: Path) -> dict[str, float]:
    """One core's GMAC/s for each precision."""
    source, program = Path(__file__).with_name("peak.cpp"), scratch / "peak"
    if not program.exists():
        compiler = os.environ.get("CXX", "c++")
        flags = ["-std=c++20", "-O2", "-march=native"]
        subprocess.run([compiler, *flags, str(source), "-o", str(program)], check=True)
    return json.loads(subprocess.check_output(program))


def main(options: argparse.Namespace, scratch: Path) -> None:
    cases = [(name, False) for name in options.models]
    if "openvino" in options.peers and platform.machine() == "x86_64":
        cases += [(name, True) for name in options.avx2 if name in options.models]
    cache = (options.cache or scratch).resolve()
    results, peak = [], peak_rates(scratch)
    for name, avx2 in cases:
        model = models.prepare(name, options.data, options.exports, cache)
        rivals = ["openvino"] if avx2 else options.peers
        for precision in options.precisions:
            print(f"Timing {name} {precision}{' with AVX2' * avx2}", file=sys.stderr)
            results.append(
                contest.measure_in_new_process(
                    model, precision, avx2, options.threads, rivals, options.rounds
                )
            )
        peak = {key: max(rate, peak[key]) for key, rate in peak_rates(scratch).items()}
    print(report.markdown(results, peak))
    if options.json:
        record = {"peak_gmac_per_s": peak, "results": [dataclasses.asdict(one) for one in results]}
        options.json.write_text(json.dumps(record, indent=2) + "\n")
    if options.plot:
        import plot  # only this needs Matplotlib

        plot.save(results, options.plot)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(arguments(), Path(folder))
