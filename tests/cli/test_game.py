from pathlib import Path

import polars as pl
import pytest

GAME = ",left,right\nup,3,-1\ndown,-2,1\n"
STRATEGIES = [3 / 7, 4 / 7, 2 / 7, 5 / 7]


@pytest.mark.parametrize(
    ("text", "flags", "actions"),
    [
        (GAME, [], "up down left right"),
        ("me;left;right\nup;1,5;-0,5\ndown;-1;0,5\n", [], "up down left right"),
        (",0,1\n0,3,-1\n1,-2,1\n", [], "0 1 0 1"),
        ("3,-1\r\n-2,1\r\n", ["--bare"], "0 1 0 1"),
        (" 3  -1\n-2   1\n\n", ["--bare"], "0 1 0 1"),
    ],
)
def test_a_zero_sum_game_is_solved(hedgerow, text, flags, actions):
    done = hedgerow("game", "-", "-o", "out.csv", *flags, stdin=text.encode())
    assert done.status == 0, done.err
    assert "2 x 2 zero-sum game" in done.out
    table = pl.read_csv("out.csv", schema_overrides={"action": pl.String})
    assert table["action"].to_list() == actions.split()
    assert table["probability"].to_list() == pytest.approx(STRATEGIES, abs=1e-4)


def test_standard_output_carries_only_the_table(hedgerow):
    done = hedgerow("game", "-", "-o", "-", stdin=GAME.encode())
    assert pl.read_csv(done.out.encode()).shape == (4, 3)
    assert "worth 0.1428" in done.err


@pytest.mark.parametrize("flags", [[], ["--coarse"]])
def test_the_opponents_payoffs_are_matched_by_name(hedgerow, flags):
    Path("mine.csv").write_text(",quiet,talk\nquiet,3,0\ntalk,5,1\n")
    Path("theirs.csv").write_text(",talk,quiet\nquiet,5,3\ntalk,1,0\n")
    done = hedgerow("game", "mine.csv", "--opponent", "theirs.csv", "-o", "out.csv", *flags)
    assert ("coarse" in done.out) == bool(flags)
    likeliest = pl.read_csv("out.csv").sort("probability").row(-1)
    assert likeliest == ("talk", "talk", pytest.approx(1, abs=1e-3))


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (",a,b\nx,1,2\ny,3,\n", [], "row 'y', column 'b' holds no number"),
        (",a,b\nx,1,2\ny,3\n", [], "row 3 has fewer cells"),
        (f"{GAME}Total,1,0\n", [], "game.csv: The row 'Total' holds totals"),
        (",a,Sum,b\nx,1,3,2\ny,3,7,4\n", [], "column 'Sum' holds totals"),
        (f"{GAME}All,0.5,0\n", [], "last row holds the totals"),
        (",a,b,c,Razem\nx,1,2,3,6\ny,3,4,0,7\n", [], "last column holds the totals"),
        ("1,2,3\n3,4,7\n4,6,10\n", ["--bare"], "last row holds the totals"),
        (",a,b\nx,1,2\ny,3,lots\n", [], "'b'"),
        (",a,b\nx,1,2\nx,3,4\n", [], "a name of its own"),
        ("3,-1\n-2,1\n", [], "--bare"),
        ("1,1\n-2,1\n", [], "--bare"),
        ("a,b\n3,-1\n-2,1\n", [], "first column holds numbers"),
        (",a,b\n", [], "no payoffs"),
        ("1,2\n3\n", ["--bare"], "ragged"),
        ("1,5;2,5\n", ["--bare"], "table of numbers"),
        ("", ["--bare"], "needs an action"),
        (GAME, ["--coarse"], "needs --opponent"),
        (GAME, ["--opponent", "other.csv"], "same actions"),
        (GAME, ["--max-rounds", 2], "After 2 rounds"),
        (GAME, ["-o", "game.csv"], "overwritten"),
    ],
)
def test_bad_input_gets_a_message(hedgerow, text, flags, message):
    Path("game.csv").write_text(text)
    Path("other.csv").write_text(GAME.replace("up", "top"))
    done = hedgerow("game", "game.csv", *flags)
    assert done.status == 1
    assert message in done.err


@pytest.mark.parametrize(
    "text",
    [
        ",nice,mean\nnice,3,0\nsome,2,2\nmean,5,1\n",
        ",a,b\nx,1,0\ny,0,1\ntotal war,1,1\n",
        ",a,b,c\nboth,4,6,1\nx,1,2,0\ny,3,4,1\n",
    ],
)
def test_actions_are_not_taken_for_totals(hedgerow, text):
    assert hedgerow("game", "-", stdin=text.encode()).status == 0


@pytest.mark.parametrize(
    ("text", "flags", "remedy"),
    [
        (b"3,-1\n-2,1\n", [], ["--bare"]),
        (b',a,b\nx,"1,234",2\ny,3,4\n', [], ["--decimal", ","]),
        (GAME.replace("up", "über").encode("cp850"), [], ["--encoding", "cp850"]),
        (GAME.encode(), ["--max-rounds", 2], ["--max-rounds", 10_000]),
        (GAME.encode(), ["--max-rounds", 2], ["--tol", 5]),
    ],
)
def test_a_remedy_works(hedgerow, text, flags, remedy):
    assert remedy[0] in hedgerow("game", "-", *flags, stdin=text).err
    assert hedgerow("game", "-", *flags, *remedy, stdin=text).status == 0


def test_no_remedy_names_an_option_of_another_command(hedgerow):
    done = hedgerow("game", "-", stdin=b",a,b\nx,1,2\ny,3,lots\n")
    assert done.err.endswith("Correct it, or leave the cell empty.\n")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-8-sig"])
@pytest.mark.parametrize(
    ("text", "flags"),
    [("3\t-1\r\n-1\t1\r\n", ["--bare"]), ("\té\tb\r\né\t3\t-1\r\nb\t-1\t1\r\n", [])],
)
def test_any_encoding(hedgerow, encoding, text, flags):
    done = hedgerow("game", "-", *flags, stdin=text.encode(encoding))
    assert "A 2 x 2 zero-sum game, worth 0.333" in done.out, done.err
