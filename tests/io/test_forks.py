import multiprocessing

import pytest

import hedgerow as hr


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_refuses_tables_and_plays_arrays(tmp_path):
    table, combiner = hr.demo_table().head(96), hr.Combiner("mlpoly")
    combiner.run(table)
    combiner.save(tmp_path / "state")
    hr.write_table(table, tmp_path / "table.csv")
    expected = hr.combine([[1, 3], [1, 3]], [1, 1]).predictions

    def child():
        for function, *arguments in [
            (hr.demo_table,),
            (hr.backtest, table),
            (hr.read_table, tmp_path / "table.csv"),
            (hr.Combiner.load, tmp_path / "state"),
            (lambda: hr.read_hubverse(tmp_path, lag=0),),
        ]:
            with pytest.raises(hr.InputError, match="spawn"):
                function(*arguments)
        assert (hr.combine([[1, 3], [1, 3]], [1, 1]).predictions == expected).all()

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join(30)
    process.kill()
    assert process.exitcode == 0
