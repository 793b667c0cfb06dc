"""Several shards in one state, and the saves of lazy runs."""

import pickle
import shutil

import polars as pl
import pytest

import hedgerow as hr
from hedgerow import places, store
from tests.reference.days import ACTUALS, TABLE, forecasts_of
from tests.store.looking import counts, files_at

SERIES = TABLE["unique_id"].unique().sort().to_list()[:2]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """The ledgers of two shards after each of some runs. "4b" is day 4 by someone else."""
    root, found = tmp_path_factory.mktemp("runs"), {}
    steps = {"2": None, "3": "2", "4": "3", "4b": "3", "5": "4", "redo 4": "4"}
    for name, start in steps.items():
        for series in SERIES:
            table, day = TABLE.filter(unique_id=series), int(name.strip("redo b"))
            combiner = (
                hr.Combiner.load(root / start / series) if start else hr.Combiner(rule="mlpoly")
            )
            today = forecasts_of(day, table).with_columns(pl.col("a") + len(name))
            actuals = ACTUALS.filter(unique_id=series, ds=day)
            combiner.run(today, actuals, cutoff=day, redo="redo" in name)
            combiner.save(root / name / series)
        found[name] = tuple(store.load(root / name / series)[0] for series in SERIES)
    return found


def seen(ledgers):
    """All that the ledgers lead to, read afresh as a worker reads it."""
    return [
        (
            [(e.note, e.note.act or e.table("forecasts").rows()) for e in ledger.log],
            [
                {name: a.tobytes() for t in s.state.tracks.values() for name, a in t.bank.items()}
                for s in (ledger.current, ledger.before)
            ],
        )
        for ledger in pickle.loads(pickle.dumps(ledgers))
    ]


def to(ledgers):
    return lambda write: [pickle.loads(pickle.dumps(write))(*each) for each in enumerate(ledgers)]


def test_shards_come_back_as_small_handles_that_have_read_nothing(runs, place, monkeypatch):
    assert seen(store.save(runs["4"], place)) == seen(runs["4"])
    kind, read = type(places.locate(place)), []
    original = kind.read
    monkeypatch.setattr(kind, "read", lambda file: read.append(str(file)) or original(file))
    ledgers, before = store.load(place), files_at(place)
    store.save(ledgers, place)
    assert {name.rpartition("/")[2] for name in read} == {"hedgerow.json", "manifest-000001.json"}
    assert files_at(place) == before
    size = len(pickle.dumps(ledgers))
    assert all(ledger.state.tracks for ledger in ledgers)
    assert len(pickle.dumps(ledgers)) == size
    assert seen(ledgers) == seen(runs["4"])
    store.check(place)


def test_no_shard_can_lose_a_run(runs, place):
    store.save(runs["4"], place)
    before = files_at(place)
    losers = [(runs["5"][0], runs["3"][1]), (runs["4b"][0], runs["5"][1]), runs["5"][:1]]
    for ledgers in losers:
        for step in (None, to(ledgers)):
            with pytest.raises(hr.InputError, match="holds runs that this combiner does not"):
                store.save(ledgers, place, step=step)
    assert files_at(place) == before
    store.save(runs["5"][:1], place, force=True)
    assert seen(store.load(place)) == seen(runs["5"][:1])
    assert counts(place) == (1, 2, 4)


def test_a_blank_state_takes_any_number_of_shards(runs, place):
    hr.Combiner(rule="mlpoly").save(place)
    store.save(store.load(place) * 2, place, step=to(runs["2"]))
    assert seen(store.load(place)) == seen(runs["2"])


@pytest.mark.parametrize(("run", "force"), [("5", False), ("redo 4", False), ("4b", True)])
def test_where_a_lazy_run_started_stays_until_the_next_save(run, force, runs, place):
    start = store.save(runs["4"], place)
    stored = store.save(runs["3"] if force else start, place, force, to(runs[run]))
    store.save(stored, place)
    assert seen(stored) == seen(runs[run])
    if not force:
        assert seen(start) == seen(runs["4"])
    store.save(runs["2"], place, force=True)
    assert counts(place) == (1, 4, 2)


def test_what_an_undo_took_back_goes_with_the_next_save(runs, place):
    (combiner := hr.Combiner.from_ledgers(runs["4"])).undo()
    stored = store.save(store.save(runs["4"], place), place, step=to(combiner.ledgers))
    assert counts(place) == (1, 4, 8)
    (combiner := hr.Combiner.from_ledgers(stored)).edit(ban="a")
    combiner.save(place)
    assert counts(place) == (1, 2, 8)


def test_only_the_attempts_that_were_reported_count(runs, place):
    def retried(write):
        to(runs["4b"])(write)
        values = to(runs["4"])(write)
        to(runs["4"])(write)
        return values

    store.save(store.save(runs["3"], place), place, step=retried)
    assert seen(store.load(place)) == seen(runs["4"])
    assert counts(place) == (1, 6, 6)


def test_a_step_that_fails_or_changes_nothing_leaves_all_as_it_was(runs, place):
    def failing(write):
        write(0, runs["4"][0])
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        store.save(runs["3"], place, step=failing)
    with pytest.raises(hr.InputError, match="There is no state"):
        store.load(place)
    start = store.save(runs["3"], place)
    before = files_at(place)
    with pytest.raises(ZeroDivisionError):
        store.save(start, place, step=failing)
    assert seen(store.save(start, place, step=to(start))) == seen(start)
    assert files_at(place) == before


def test_a_worker_that_cannot_see_the_place_says_so(runs, tmp_path):
    place = tmp_path / "state"
    start = store.save(runs["3"], place)

    def elsewhere(write):
        shutil.move(place, tmp_path / "away")
        try:
            with pytest.raises(hr.InputError, match=r"cannot see .* all workers share"):
                _ = start[0].state
            return to(runs["4"])(write)
        finally:
            assert not place.exists()
            shutil.move(tmp_path / "away", place)

    with pytest.raises(hr.InputError, match=r"cannot see .* all workers share"):
        store.save(start, place, step=elsewhere)


@pytest.mark.parametrize("rivals", [["4"], ["4", "5"]])
@pytest.mark.parametrize("is_written", [False, True])
def test_without_a_lock_a_save_that_is_overtaken_is_refused(rivals, is_written, runs, url):
    """After two rivals, the manifest that it creates has been there and gone."""

    def slow(write):
        values = is_written and to(runs["4b"])(write)
        for name in rivals:
            store.save(runs[name], url)
        return values or to(runs["4b"])(write)

    with pytest.raises(hr.InputError, match="holds runs"):
        store.save(store.save(runs["3"], url), url, step=slow)
    assert seen(store.load(url)) == seen(runs[rivals[-1]])
    assert counts(url) == (1, 4, 4 + 2 * len(rivals))


def test_without_a_lock_tidying_spares_a_save_that_is_under_way(runs, url):
    start = store.save(runs["3"], url)

    def slow(write):
        values = to(runs["4"])(write)
        store.save(start, url)
        return values

    store.save(start, url, step=slow)
    assert seen(store.load(url)) == seen(runs["4"])


@pytest.mark.parametrize("then", ["sent again", "built on", "arrives late"])
def test_a_commit_whose_answer_is_lost(then, runs, url, monkeypatch):
    store.save(runs["3"], url)
    create, late = places.Remote.create, []

    def unanswered(file, content):
        if "manifest" not in str(file):
            return create(file, content)
        monkeypatch.undo()
        if then == "arrives late":
            late.append((file, content))
            raise TimeoutError
        create(file, content)
        return create(file, content) if then == "sent again" else store.save(runs["5"], url)

    monkeypatch.setattr(places.Remote, "create", unanswered)
    if then == "arrives late":
        with pytest.raises(TimeoutError):
            store.save(runs["4"], url)
        create(*late[0])
    else:
        store.save(runs["4"], url)
    assert seen(store.load(url)) == seen(runs["5" if then == "built on" else "4"])


class Killed(BaseException):
    pass


@pytest.mark.parametrize("start", [None, "4"])
def test_without_a_lock_a_kill_at_any_request_leaves_the_old_or_the_new(
    start, runs, url, monkeypatch
):
    old, new, ends = start and seen(runs[start]), seen(runs["redo 4"]), set()
    for last in range(100):
        place, requests = f"{url}/{last}", []
        if start:
            store.save(runs[start], place)

        def dying(method, requests=requests, last=last):
            def call(*arguments):
                requests.append(method)
                if len(requests) > last:
                    raise Killed
                return method(*arguments)

            return call

        with monkeypatch.context() as patch:
            for name in ("replace", "create", "remove"):
                patch.setattr(places.Remote, name, dying(getattr(places.Remote, name)))
            try:
                store.save(runs["redo 4"], place)
                break
            except Killed:
                pass
        try:
            found = seen(store.load(place))
        except hr.InputError as error:
            found = None if "There is no state" in str(error) else error
        ends.add("old" if found == old else "new" if found == new else "neither")
        assert seen(store.save(runs["redo 4"], place)) == new
        assert counts(place) == (1, 4, 10)
    assert ends == {"old", "new"} and len(requests) <= last
