"""How many files of the source a daily run enters: python -m scripts.count_files

The run loads a state of two series, combines one day and saves. A file is entered if Python calls
any function in it, so imports and compiled code do not count.
"""

import sys
import tempfile
import threading
from collections import Counter
from pathlib import Path

import polars as pl

import hedgerow as hr

SOURCE = Path(hr.__file__).parent


def run_day(table, folder, day):
    combiner = hr.Combiner.load(folder)
    actuals = table.filter(ds=day).select("unique_id", "ds", "y")
    forecasts = combiner.run(table.filter(cutoff=day).drop("y"), actuals).forecasts
    combiner.save(folder)
    return forecasts


def files_entered(task):
    names = set()

    def note(frame, event, _):
        if event == "call":
            names.add(frame.f_code.co_filename)

    threading.setprofile(note)
    sys.setprofile(note)
    task()
    sys.setprofile(None)
    threading.setprofile(None)
    return sorted(Path(n).relative_to(SOURCE) for n in names if Path(n).is_relative_to(SOURCE))


def main():
    ds = pl.col("ds")
    table = pl.DataFrame({"unique_id": ["a", "b"]}).join(
        pl.DataFrame({"ds": range(1, 21)}), how="cross"
    )
    table = table.with_columns(cutoff=ds - 1, y=10.0 + ds % 3, m=10.5 + ds % 2, n=9.0 + ds % 4)
    with tempfile.TemporaryDirectory() as folder:
        (combiner := hr.Combiner()).run(table.filter(ds < 19))
        combiner.save(folder)
        run_day(table, folder, 18)  # The first day also imports and loads compiled code.
        files = files_entered(lambda: run_day(table, folder, 19))
    for package, count in Counter(file.parts[0] for file in files).most_common():
        print(f"{count:3} {package}")
    print(f"{len(files):3} in all")


if __name__ == "__main__":
    main()
