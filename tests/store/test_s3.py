"""A real S3 server on the loopback interface, and nothing else."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial

import fsspec
import polars as pl
import pytest

import hedgerow as hr
from hedgerow import places, store
from tests.scale.panels import actuals_until, assert_same_rows, panel
from tests.store.looking import counts

pytestmark = [pytest.mark.engines, pytest.mark.xdist_group("engines")]

TABLE, FIRST_DAY = panel(), 5
HISTORY = TABLE.filter(pl.col("cutoff") < FIRST_DAY)
HOST, BUCKET = "127.0.0.1", "states"

# Runs a day, and is killed just after it has written a file whose name has a given part.
DYING = """
import os, signal, sys
import polars as pl, s3fs
import hedgerow as hr

place, forecasts, actuals, part = sys.argv[1:]
put = s3fs.S3FileSystem._pipe_file

async def put_and_die(system, path, *arguments, **keywords):
    await put(system, path, *arguments, **keywords)
    if part in path:
        os.kill(os.getpid(), signal.SIGKILL)

s3fs.S3FileSystem._pipe_file = put_and_die
combiner = hr.Combiner.load(place)
combiner.run(pl.read_parquet(forecasts), pl.read_parquet(actuals))
combiner.save(place)
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Sets the environment, so that this process and its children know no other endpoint."""
    s3fs, _ = pytest.importorskip("s3fs"), pytest.importorskip("moto")
    with socket.socket() as free:
        free.bind((HOST, 0))
        port = free.getsockname()[1]
    endpoint, nothing = f"http://{HOST}:{port}", tmp_path_factory.mktemp("no-settings")
    settings = {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(nothing / "config"),
        "AWS_SHARED_CREDENTIALS_FILE": str(nothing / "credentials"),
        "BOTO_CONFIG": str(nothing / "boto"),
        "FSSPEC_CONFIG_DIR": str(nothing),
        "FSSPEC_S3_ENDPOINT_URL": endpoint,
        "NO_PROXY": "*",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("AWS_", "FSSPEC_", "MOTO_")) or name.upper().endswith("_PROXY"):
                patch.delenv(name)
        for name, value in settings.items():
            patch.setenv(name, value)
        patch.setitem(fsspec.config.conf, "s3", {"endpoint_url": endpoint})
        patch.setitem(fsspec.config.conf, "s3a", {})
        command = [sys.executable, "-m", "moto.server", "-H", HOST, "-p", str(port)]
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            await_port(child, port)
            s3fs.S3FileSystem.clear_instance_cache()
            fsspec.filesystem("s3").mkdir(BUCKET)
            yield
        finally:
            s3fs.S3FileSystem.clear_instance_cache()
            child.kill()
            child.wait()


def await_port(child, port):
    for _ in range(1200):
        assert child.poll() is None, "the S3 server has ended"
        with socket.socket() as probe:
            if probe.connect_ex((HOST, port)) == 0:
                return
        time.sleep(0.1)
    pytest.fail("the S3 server did not start")


@pytest.fixture
def place(server):
    return f"s3://{BUCKET}/{uuid.uuid4().hex}/state"


@pytest.fixture
def client(server):
    distributed = pytest.importorskip("distributed")
    pytest.importorskip("dask.dataframe")
    options = {"host": HOST, "dashboard_address": None, "threads_per_worker": 1}
    private = {"scheduler_kwargs": {"dashboard": False, "dashboard_address": f"{HOST}:0"}}
    with (
        distributed.LocalCluster(n_workers=2, processes=True, **options, **private) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def on_dask(table):
    import dask.dataframe as dd

    return dd.from_pandas(table.to_pandas(), npartitions=2)


def tables_of(day):
    return TABLE.filter(cutoff=day).drop("y"), actuals_until(TABLE, day)


def begin(place):
    combiner = hr.Combiner("mlpoly")
    combiner.run(HISTORY)
    combiner.save(place)


def backtest(days):
    table = TABLE.filter(pl.col("cutoff") < FIRST_DAY + days)
    return hr.backtest(table, rule="mlpoly").forecasts.select(
        "unique_id", "ds", "cutoff", "Combined"
    )


def assert_holds(place, days):
    expected, found = backtest(days), hr.Combiner.load(place).history().forecasts
    found = found.compute() if hasattr(found, "compute") else found
    assert_same_rows(pl.DataFrame(found).select(expected.columns), expected)
    store.check(place)


def on_commit(monkeypatch, intercept):
    """Hand the requests that write a manifest to `intercept`, on their way to the server."""
    from aiobotocore.client import AioBaseClient

    call = AioBaseClient._make_api_call

    async def routed(client, operation, request):
        send = partial(call, client, operation, request)
        is_commit = operation == "PutObject" and "manifest-" in request["Key"]
        return await (intercept(request, send) if is_commit else send())

    monkeypatch.setattr(AioBaseClient, "_make_api_call", routed)


def after_a_day(place):
    combiner = hr.Combiner.load(place)
    combiner.run(*tables_of(FIRST_DAY))
    return combiner


def test_a_week_of_daily_runs_from_dask_equals_one_backtest(client, place):
    combiner, expected = hr.Combiner("mlpoly"), backtest(7)
    combiner.run(on_dask(HISTORY), shards=3)
    combiner.save(place)
    for day in range(FIRST_DAY, FIRST_DAY + 7):
        combiner = hr.Combiner.load(place)
        result = combiner.run(*map(on_dask, tables_of(day)))
        combiner.save(place)
        found = pl.DataFrame(result.forecasts.compute()).select(expected.columns)
        assert_same_rows(found, expected.filter(cutoff=day))
    assert_holds(place, 7)
    assert counts(place) == (1, 3 * 3, 3 * 8)


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_killed_save_leaves_the_old_state_or_the_new(place, tmp_path):
    begin(place)
    paths = [str(tmp_path / name) for name in ("forecasts", "actuals")]
    for days, part in enumerate(["forecasts.parquet", "learned/", "manifest-"]):
        tables = tables_of(FIRST_DAY + days)
        for table, path in zip(tables, paths, strict=True):
            table.write_parquet(path)
        child = subprocess.run([sys.executable, "-c", DYING, place, *paths, part])
        assert child.returncode == -signal.SIGKILL
        assert_holds(place, days + (part == "manifest-"))
        combiner = hr.Combiner.load(place)
        combiner.run(*tables)
        combiner.save(place)
        assert_holds(place, days + 1)
        assert counts(place) == (1, 2, days + 2)


@pytest.mark.parametrize("cache", ["", "filecache::", "blockcache::", "simplecache::filecache::"])
def test_of_two_saves_at_once_exactly_one_is_refused(cache, place, monkeypatch):
    begin(cache + place)
    rivals = [hr.Combiner.load(cache + place) for _ in range(2)]
    for shift, rival in enumerate(rivals):
        forecasts, actuals = tables_of(FIRST_DAY)
        rival.run(forecasts.with_columns(pl.col("arima") + shift), actuals)
    both, turn = asyncio.Barrier(2), asyncio.Lock()

    async def together(request, send):
        """Both have passed every check, so only the server can tell them apart."""
        await asyncio.wait_for(both.wait(), 120)
        async with turn:  # Unlike S3, this server does not test and write in one step.
            return await send()

    on_commit(monkeypatch, together)
    with ThreadPoolExecutor(2) as pool:
        tasks = [pool.submit(each.save, cache + place) for each in rivals]
        errors = [task.exception() for task in tasks]
    winner, loser = sorted(range(2), key=lambda number: errors[number] is not None)
    assert errors[winner] is None and isinstance(errors[loser], hr.InputError)
    assert "holds runs that this combiner does not have" in str(errors[loser])
    assert hr.Combiner.load(place).history().forecasts.equals(rivals[winner].history().forecasts)
    assert counts(place) == (1, 2, 2)


@pytest.mark.parametrize("wrapper", ["dir::", "asyncwrapper::", "dir::filecache::"])
def test_any_other_wrapper_is_refused(wrapper, place):
    begin(place)
    with pytest.raises(hr.InputError):
        after_a_day(place).save(wrapper + place)
    assert_holds(place, 0)


@pytest.mark.parametrize(
    ("code", "times", "attempts", "error"),
    [
        ("ConditionalRequestConflict", 2, 3, None),
        ("ConditionalRequestConflict", 99, 4, hr.InputError),
        ("AccessDenied", 1, 1, PermissionError),
    ],
)
def test_only_a_conflict_is_retried(code, times, attempts, error, place, monkeypatch):
    from botocore.exceptions import ClientError

    begin(place)
    conditions = []

    async def failing(request, send):
        conditions.append(request["IfNoneMatch"])
        if len(conditions) <= times:
            raise ClientError({"Error": {"Code": code, "Message": "No."}}, "PutObject")
        return await send()

    on_commit(monkeypatch, failing)
    monkeypatch.setattr(places, "_PAUSES", [0] * 4)
    with pytest.raises(error) if error else nullcontext():
        after_a_day(place).save(place)
    assert conditions == ["*"] * attempts
    assert_holds(place, 0 if error else 1)


def test_a_mixture_a_missing_bucket_and_other_files(place):
    mixture = hr.Mixture(2, "mlpoly")
    mixture.predict([1.0, 3.0])
    mixture.save(f"{place}/mixture.npz")
    assert hr.Mixture.load(f"{place}/mixture.npz").pending == [0]
    for taken in (place, f"{place}/mixture.npz"):
        with pytest.raises(hr.InputError, match="not a hedgerow state"):
            hr.Combiner().save(taken, force=True)
    with pytest.raises(hr.InputError, match="There is no state"):
        hr.Combiner.load(f"{place}-not")
    with pytest.raises(FileNotFoundError, match="s3://absent/state"):
        hr.Combiner().save("s3://absent/state")
