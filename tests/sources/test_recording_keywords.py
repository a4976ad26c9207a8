"""A keyword that is given is never guessed, and a recording names what was read."""

import numpy as np
import pytest

from pbrl_gym import PBRL
from pbrl_gym.sources import Recording
from tests.sources.tables import A, B, N, load, rows

TWO = rows("{t},{a},{b}")


@pytest.mark.parametrize(
    ("header", "channel", "name"),
    [
        ("Time,Channel 1 (V),Channel 2 (V)", "CH2", "Channel 2 (V)"),
        ("Time,CH1,CH2", "Channel 2", "CH2"),
        ("Time,C1,C2", "ch 2", "C2"),
        ("x-axis,1,2", "CH2", "2"),
        ("Time,CH1_V,CH2_V", "CH2", "CH2_V"),
        ("Time,CH2_filtered,CH2", 2, "CH2"),
        ("Time,CH20,CH02", "CH2", "CH02"),
        ("Zeit,Kanal 1,Kanal 2", "CH2", "Kanal 2"),
        ("Time,Channel A,Channel B", "chB", "Channel B"),
        ("X,CH1,CH2,Start,Increment,\nSecond,Volt,Volt,0,2.5e-11", 2, "CH2"),
        ("Time,U,U", "column 3", "U"),
        ("", 2, "column 3"),
        ("", "column 3", "column 3"),
    ],
)
def test_a_channel_is_found_and_named(tmp_path, header, channel, name):
    recording = load(tmp_path, f"{header}\n{TWO}", channel)
    assert (recording.values.tolist(), recording.channel) == (B.tolist(), name)


@pytest.mark.parametrize("header", ["Time,CH1,CH3", "Time,laser,reference", "Time,CH1_V,CH3_V"])
def test_a_name_never_falls_back_on_a_position(tmp_path, header):
    with pytest.raises(ValueError, match="no channel 'CH2'"):
        load(tmp_path, f"{header}\n{TWO}", "CH2")


def test_the_channel_is_a_label_that_no_model_file_holds(tmp_path):
    recording = load(tmp_path, f"Time,CH1,CH2\n{TWO}", 2).at(50)
    assert recording.channel == "CH2"
    assert recording == Recording(B[::2], 5e-11)
    assert list(recording.arguments()) == ["values", "interval", "std"]
    PBRL("CartPole-v1", source=recording).save(tmp_path / "model")
    assert PBRL.load(tmp_path / "model").settings.source.channel is None


@pytest.mark.parametrize("time", ["slow", "SLOW", 3, "3"])
def test_time_names_a_column(tmp_path, time):
    recording = load(tmp_path, "n,fast (ns),slow (ms),U\n" + rows("{i},{ns},{ps},{a}"), time=time)
    assert (recording.channel, recording.interval) == ("U", 0.025)


def test_a_named_time_column_is_time_whatever_it_looks_like(tmp_path):
    recording = load(tmp_path, "U,CH9\n" + rows("{a},{ps}"), time="CH9")
    assert (recording.values.tolist(), recording.interval) == (A.tolist(), 25)
    with pytest.raises(ValueError, match="uneven"):
        load(tmp_path, TWO, time=2)


def test_a_signal_may_be_named_like_time(tmp_path):
    text = "Time,Rise time\n" + rows("{t},{a}")
    with pytest.raises(ValueError, match="no signal.*time="):
        load(tmp_path, text)
    assert load(tmp_path, text, time="Time").values.tolist() == A.tolist()


def test_with_no_time_a_ramp_is_a_signal(tmp_path):
    recording = load(tmp_path, rows("{i},{a}"), time=None)
    assert (recording.values.tolist(), recording.interval) == (list(range(N)), None)


def test_an_interval_keeps_the_check_for_gaps_and_no_time_waives_it(tmp_path):
    text = "Time,CH1\n" + rows("{t},{a}", 0, 9) + rows("{t},{a}", 10)
    with pytest.raises(ValueError, match="gap at line 11"):
        load(tmp_path, text, interval=2.0)
    recording = load(tmp_path, text, interval=2.0, time=None)
    assert (recording.values.tolist(), recording.interval) == (np.delete(A, 9).tolist(), 2.0)


PAIRS, GROUPED = "3,25\n1,5\n4,75\n2,125\n", "t\tcounts\n0\t987\n1\t1,024\n2\t850\n"
NUMBERED = "1,2\n0.5,0.25\n0.125,0.75\n0.375,0.5\n"


@pytest.mark.parametrize(
    ("text", "keywords", "values"),
    [
        (PAIRS, {"decimal": ","}, [3.25, 1.5, 4.75, 2.125]),
        (PAIRS, {"decimal": "."}, [3, 1, 4, 2]),
        (PAIRS, {"delimiter": ","}, [3, 1, 4, 2]),
        (GROUPED, {"decimal": "."}, [987, 1024, 850]),
        (GROUPED, {"decimal": ","}, [987, 1.024, 850]),
        (NUMBERED, {"skip_rows": 0}, [1, 0.5, 0.125, 0.375]),
        (NUMBERED, {"skip_rows": 1}, [0.5, 0.125, 0.375]),
        (rows("{t}~{a}"), {"delimiter": "~"}, A.tolist()),
        ("1.234,5\n987,5\n2.000\n", {"decimal": ","}, [1234.5, 987.5, 2000]),
    ],
)
def test_an_error_names_the_keyword_that_settles_it(tmp_path, text, keywords, values):
    with pytest.raises(ValueError, match=f"{next(iter(keywords))}="):
        load(tmp_path, text)
    assert load(tmp_path, text, **keywords).values.tolist() == values


@pytest.mark.parametrize(("skip_rows", "first"), [(0, 0), (1, 0), (2, 0), (12, 10)])
def test_skipped_rows_still_give_the_header(tmp_path, skip_rows, first):
    text = "My run\nTime (ps),CH1\n" + rows("{ps},{a}")
    recording = load(tmp_path, text, "CH1", skip_rows=skip_rows)
    assert (recording.values.tolist(), recording.interval) == (A[first:].tolist(), 2.5e-11)


def test_skip_rows_passes_a_long_preamble_and_keeps_the_line_numbers(tmp_path):
    text = "Key,1.5\n" * 25_000 + "Time (ps),CH1\n" + rows("{ps},{a}")
    assert load(tmp_path, text, skip_rows=25_001).interval == 2.5e-11
    with pytest.raises(ValueError, match="line 25042 "):
        load(tmp_path, text + "1000,NaN\n", skip_rows=25_000)


def test_after_skip_rows_no_number_is_taken_for_preamble(tmp_path):
    assert load(tmp_path, "40\n" + rows("{a}"), skip_rows=0).values[0] == 40


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"delimiter": ";"}, ValueError, "no table"),
        ({"decimal": ","}, ValueError, "decimal mark"),
        ({"delimiter": ",,"}, ValueError, "delimiter must be"),
        ({"delimiter": 1}, TypeError, "delimiter must be"),
        ({"decimal": ";"}, ValueError, "decimal must be"),
        ({"skip_rows": -1}, ValueError, "skip_rows must be"),
        ({"skip_rows": 99}, ValueError, "empty after skip_rows=99"),
        ({"interval": 0}, ValueError, "interval must be"),
        ({"encoding": "klingon"}, ValueError, "encoding must name"),
        ({"encoding": "hex"}, ValueError, "encoding must name"),
        ({"time": "Zeit"}, ValueError, "names no column"),
        ({"time": 0}, ValueError, "counting from 1"),
        ({"time": True}, TypeError, "time must be"),
        ({"channel": [1, 2]}, TypeError, "one name or number"),
    ],
)
def test_a_wrong_keyword_is_refused(tmp_path, keywords, error, message):
    with pytest.raises(error, match=message):
        load(tmp_path, f"Time,CH1,CH2\n{TWO}", **keywords)


def test_keywords_on_an_array(tmp_path):
    path = tmp_path / "a.npy"
    np.save(path, np.column_stack([A, 2 * np.arange(N)]))
    recording = Recording.from_file(path, time=2)
    assert (recording.channel, recording.interval) == ("column 1", 2)
    assert Recording.from_file(path, 2, time=None, interval=0.5).values[1] == 2
    with pytest.raises(ValueError, match="skip_rows= is for text"):
        Recording.from_file(path, skip_rows=1)
