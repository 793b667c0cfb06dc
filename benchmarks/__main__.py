"""Run the speed benchmarks on an idle machine: python -m benchmarks [TOPIC ...]"""

import importlib
import sys
from pathlib import Path


def topics():
    files = sorted(Path(__file__).parent.glob("[a-z]*.py"))
    return [file.stem for file in files if "\ndef measure(" in file.read_text(encoding="utf-8")]


def verdict(figure):
    if figure.target is None:
        return ""
    if figure.higher_is_better:
        return f"at least {figure.target:g}" + ("" if figure.ratio >= figure.target else ": missed")
    return f"at most {figure.target:g}" + ("" if figure.ratio <= figure.target else ": missed")


def main(chosen):
    if unknown := set(chosen) - set(topics()):
        sys.exit(f"No topic {', '.join(sorted(unknown))}. Choose from: {', '.join(topics())}.")
    for topic in chosen or topics():
        print(f"\n| {topic} | ratio | target |\n|---|---|---|", flush=True)
        for figure in importlib.import_module(f"benchmarks.{topic}").measure():
            ratio = f"{figure.ratio:.3g}" if figure.ratio < 1000 else f"{figure.ratio:.0f}"
            print(f"| {figure.name} | {ratio} | {verdict(figure)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
