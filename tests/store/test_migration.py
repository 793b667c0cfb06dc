"""From format 1: nothing changes until a save, and after it nothing stale can be used."""

import errno
import json
import shutil
from dataclasses import replace

import pytest

import hedgerow as hr
from hedgerow import store
from hedgerow.history.ledger import hold
from hedgerow.places import FORMAT, locate
from scripts.make_fixture import DAYS, FIXTURES, STORED_DAYS, run_day
from tests.store.looking import files_at
from tests.store.test_folder import Killed, failing_at

FOLDER = FIXTURES / "format-1"


def copied(name, place):
    files = files_at(FOLDER / name)
    for path, content in files.items():
        (locate(place) / path).write([content])
    return files


def formats(place):
    files = files_at(place)
    return {json.loads(files[n])["format"] for n in ("hedgerow.json", "shards.json") if n in files}


def experts(ledgers):
    return [(each.current.state.experts, each.before.state.experts) for each in ledgers]


@pytest.mark.parametrize("name", ["mlpoly", "sharded"])
def test_the_old_files_stay_until_a_save_and_then_say_the_new_format(name, place):
    def failing(write):
        write(0, replace(ledgers[0], current=hold(ledgers[0].state)))
        raise ZeroDivisionError

    files = copied(name, place)
    ledgers = store.load(place)
    store.check(place)
    assert files_at(place) == files
    with pytest.raises(ZeroDivisionError):
        store.save(ledgers, place, step=failing)
    assert files_at(place) | {"hedgerow.lock": b""} == files | {"hedgerow.lock": b""}
    store.save(ledgers, place)
    assert formats(place) == {FORMAT}
    store.check(place)
    assert experts(store.load(place)) == experts(store.load(FOLDER / name))


def test_the_old_log_stays_and_the_old_snapshots_go(place):
    files = copied("mlpoly", place)
    twin = hr.Combiner.load(FOLDER / "mlpoly")
    for day in range(STORED_DAYS, DAYS):
        combiner = hr.Combiner.load(place)
        assert run_day(combiner, day).equals(run_day(twin, day))
        combiner.save(place)
    assert hr.Combiner.load(place).history().forecasts.equals(twin.history().forecasts)
    assert {name.partition("/")[0] for name in files.keys() & files_at(place)} <= {
        *("log", "hedgerow.json", "hedgerow.lock")
    }
    hr.Combiner().save(place, force=True)
    assert not any(name.startswith("log") for name in files_at(place))


def test_every_shard_knows_the_experts_and_starts_its_log_where_it_is(place):
    ledgers = store.save(store.load(FOLDER / "sharded"), place)
    for each in (store.load(FOLDER / "sharded"), ledgers):
        assert experts(each) == [({"a", "b", "c"}, {"a", "b", "c"})] * 8
        assert [bool(ledger.state.seen) for ledger in each] == [n in (0, 3, 6) for n in range(8)]
        assert all(not one.log.head.number and one.origin.name == one.current.name for one in each)


def test_a_state_without_a_log_is_guarded_too(place):
    copied("sharded", place)
    ledgers = store.load(place)
    older = [replace(each, current=each.before, origin=each.before) for each in ledgers]
    blank = [replace(each, origin=None) for each in ledgers]
    for loser in (older, blank, ledgers[:4]):
        with pytest.raises(hr.InputError, match="holds runs"):
            store.save(loser, place)
    store.save([replace(each, before=each.current) for each in ledgers], place)
    assert len({name.partition("/")[0] for name in files_at(place) if "run-" in name}) == 1
    store.check(place)


@pytest.mark.parametrize("error", [Killed(), OSError(errno.ENOSPC, "No space left on device")])
@pytest.mark.parametrize("name", ["mlpoly", "sharded"])
def test_a_failure_at_any_step_leaves_no_stale_format_1(name, error, tmp_path, monkeypatch):
    old = store.load(FOLDER / name)
    new = [replace(old[0], current=hold(old[0].state)), *old[1:]]
    ends = set()
    for step in range(1, 200):
        folder = shutil.copytree(FOLDER / name, tmp_path / str(step))
        has_failed = failing_at(step, error, monkeypatch)
        try:
            store.save(new, folder)
        except type(error):
            pass
        finally:
            monkeypatch.undo()
        store.check(folder)
        ends.add(found := store.load(folder)[0].current.name)
        assert found == old[0].current.name or formats(folder) == {FORMAT}
        if not has_failed():
            break
    assert ends == {old[0].current.name, new[0].current.name} and not has_failed()
