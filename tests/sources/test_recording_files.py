"""Every file here is written from known values, in layouts that instruments use."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pbrl_gym import PBRL
from pbrl_gym.sources import Recording, reading
from tests.sources.tables import A, B, N, european, load, rows


def beside(keys, template):
    return "".join(
        (keys[i] if i < len(keys) else ",,") + "," + rows(template, i, i + 1) for i in range(N)
    )


TIMED = rows("{t},{a}")
TEK_KEYS = ["Record Length,4.0e+01,", "Sample Interval,2.5e-11,", ",,", "Source,CH2,", "Yzero,0.0,"]
WITH_INTERVAL = {
    "bare": TIMED,
    "header": "Time,Ampl\n" + TIMED,
    "unit row": "X,CH1,\nSecond,Volt,\n" + rows("{t},{a},"),
    "numbered channels": "x-axis,1,2\nsecond,Volt,Volt\n" + rows("{t},{a},{b}"),
    "numbered channels, no units": "x-axis,1,2\n" + rows("{t},{a},{b}"),
    "increment below its key": "X,CH1,Start,Increment,\nSequence,Volt,-1.0e-10,2.5e-11\n"
    + rows("{i},{a},"),
    "line breaks in labels": 'X,"CH1\n\nlaser",Start,Increment,\nSequence,"Volt\n(x10)",0,2.5e-11\n'
    + rows("{i},{a},"),
    "each channel's unit of time": '"TraceName","CH1","CH2"\n"HResolution",2.5e-11,2.5e-11\n'
    '"HUnit","s","s"\n"Time","10:00:00","10:00:00"\n\n' + rows(",{a},{b}"),
    "a constant time": "Time (ns),Trigger time,CH1\n" + rows("{ns},5,{a}"),
    "keys beside": beside(TEK_KEYS, "{t},{a},"),
    "keys and units beside": beside(
        ['"Record Length",40,"Points"', "Interval,2.5e-11,s"], "{t},{a}"
    ),
    "keys beside every row": beside(["Gain,2.0,"] * N, "{t},{a}"),
    "key block": "Model,X\nRecord Length,40\nGain,1.0\n\nTIME,CH1,CH2\n" + rows("{t},{a},{b}"),
    "long key block": "Key,1.5\n" * 1500 + "TIME,CH1\n" + TIMED,
    "segments": "SCOPE,5,Waveform\nSegments,1,SegmentSize,40\nSegment,TrigTime,TimeSinceSegment1\n"
    "#1,01-Jan-2024 10:00:00,0\nTime,Ampl\n" + TIMED,
    "indented": '"TraceName","CH1"\n"HResolution",2.5e-11\n"HOffset",0.0\n' + rows(",{a}"),
    "numeric preamble": "40,1\n2024,7\n0.5,0.25\nTime,Volt\n" + TIMED,
    "numeric preamble, no header": "40\n1,2,3\n" + TIMED,
    "numeric preamble, blank line": "40,1\n\n" + TIMED,
    "key just above": "Points,40\n" + TIMED,
    "index and time": "n,t,u\n" + rows("{i},{t},{a}"),
    "index and time, bare": rows("{i},{t},{a}"),
    "time and index, bare": rows("{t},{i},{a}"),
    "time last": rows("{a},{t}"),
    "data frame": ",time,volts\n" + rows("{i},{t},{a}"),
    "data frame, numbered": "0,1\n" + TIMED,
    "ps": "Time (ps),CH1 (mV)\n" + rows("{ps},{a}"),
    "ns": "t [ns],U [V]\n" + rows("{ns},{a}"),
    "full-width brackets": "Time（ps）,CH1\n-,-\n" + rows("{ps},{a}"),
    "keys beside, and a total": beside(TEK_KEYS, "{t},{a}") + "Total,,,,3.5\n",
    "remark below the header": "Time (ns),CH1\n# run 4\n" + rows("{ns},{a}"),
    "three header rows": "Time,CH1\nns,counts\ndouble,double\n" + rows("{ns},{a}"),
    "the screen's unit": "Horizontal Units,us\nTIME,CH1\n" + TIMED,
    "segment number first": "Segment,Time,Ampl\n" + rows("1,{t},{a}"),
    "suffix": "time_ps,volts\n" + rows("{ps},{a}"),
    "slash": "t/ns,U/V\n" + rows("{ns},{a}"),
    "units below": "Time,Channel A\n(ns),(V)\n\n" + rows("{ns},{a}"),
    "unit in the preamble": "Horizontal Units,ns\nTime,CH1\n" + rows("{ns},{a}"),
    "unit from the interval": "Sample Interval,2.5e-11\nTime,CH1\n" + rows("{ns},{a}"),
    "interval only": "Sample Interval,2.5e-11\nCH1\n" + rows("{a}"),
    "interval with a unit": "# dt = 25 ps\n" + rows("{a}"),
    "interval, unit in the key": "Sample interval (ps),25\n" + rows("{i},{a}"),
    "interval, unit beside": "XInc,25,ps\nIndex,CH1\n" + rows("{i},{a}"),
    "interval for a channel": "Sample Interval,CH1:2.5E-11\nVolt\n" + rows("{a}"),
    "interval in the header": "CH1(V),t0 = -1e-9s, tInc = 2.5e-11,\n" + rows("{a},,"),
    "rate": "Sample Rate: 40 GSa/s\nCH1\n" + rows("{a}"),
    "rate and interval": "Sample Rate,8.0e10\nSample Interval,2.5e-11\nCH1\n" + rows("{a}"),
    "footer": "Time,CH1\n" + TIMED + "\nMean,0.25\n40 points\nEnd\n",
    "column of words": "Time,CH1,Flag\n" + rows("{t},{a},ok"),
    "words first": "Run,Time,CH1\n" + rows("first,{t},{a}"),
    "another channel's NaN": rows("{t},{a},{b}", 0, 9) + rows("{t},{a},nan", 9),
}
WITHOUT_INTERVAL = {
    "values": rows("{a}"),
    "named": "Voltage\n" + rows("{a}"),
    "index": rows("{i},{a}"),
    "series": ",0\n" + rows("{i},{a}"),
    "two channels": rows("{a},{b}"),
    "x is a channel": "x,y\n" + rows("{a},{b}"),
    "numeric preamble": "2024\n7\nAmplitude\n" + rows("{a}"),
    "count first": "40\n0.5\n" + rows("{a}"),
    "time of day": "Time,12:30:01\n" + rows("{a},{b}"),
    "footer": rows("{a}") + "End of data\n2024-01-01\n",
    "footer with a count": rows("{a}") + "40 points\n",
    "one line": ",".join(map(str, A)) + "\n",
}
LAYOUTS = {name: (text, 2.5e-11) for name, text in WITH_INTERVAL.items()} | {
    f"{name}, no interval": (text, None) for name, text in WITHOUT_INTERVAL.items()
}
SAVED_AGAIN = {
    "as is": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "european": european,
    "tabs": lambda text: text.replace(",", "\t"),
    "title and empty rows": lambda text: "My laser, run 2\n\n" + text + ",,\n\n",
    "doubled line ends": lambda text: text.replace("\n", "\r\r\n"),
    "unicode text": lambda text: text.replace(",", "\t").encode("utf-16"),
    "no last line end": str.rstrip,
}


@pytest.mark.parametrize("change", SAVED_AGAIN)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(tmp_path, layout, change):
    text, interval = LAYOUTS[layout]
    recording = load(tmp_path, SAVED_AGAIN[change](text))
    assert recording.values.tolist() == A.tolist()
    assert recording.interval == interval


@pytest.mark.parametrize(
    "text",
    [
        "# Time (ns)   CH1 (V)\n" + rows("  {ns}   {a} "),
        "Time ns   Signal V\n" + rows("{ns} {a}"),
        "% t/ns U/V\n" + rows("{ns} {a}").replace(".", ","),
        '"Time","CH1"\n' + rows('"{t}","{a}"').replace(".", ","),
        rows("{t}, {a}").replace("-", "−").replace("e−", "e-"),
        "Time;CH1\n"
        + "".join(
            f"{i * 25}.0e-12;{a}\n".replace(f"{a}", european(f"{a}")) for i, a in enumerate(A)
        ),
    ],
)
def test_spaces_quotes_and_marks(tmp_path, text):
    recording = load(tmp_path, text)
    assert (recording.values.tolist(), recording.interval) == (A.tolist(), 2.5e-11)


@pytest.mark.parametrize("words", ["1550nm", "2 GHz laser", "5V", "C1", "#1", "12:30", "1/2/24"])
def test_words_with_digits_are_not_spoilt_samples(tmp_path, words):
    assert load(tmp_path, f"{words}\n{rows('{a}')}{words}\n").values.tolist() == A.tolist()


@pytest.mark.parametrize(
    ("note", "rate"),
    [
        ("Sample Rate: 5,000,000,000 Hz", 5e9),
        ("Sample Rate: 1,000.00 Hz", 1e3),
        ('Sample Rate,"5,000,000"', 5e6),
        ("Sample Rate;5.000.000", 5e6),
        ("Sample Rate: 5 000 000", 5e6),
        ("Sample Rate: 1 250 MS/s", 1.25e9),
        ("Sample Rate;1,250 GS/s", 1.25e9),
        ("Sample Rate: 1,250E+09", 1.25e9),
        ("Sample Rate,500,500,500", 500),
        ("SampleRate 500 500", 500),
    ],
)
def test_thousands_in_a_rate(tmp_path, note, rate):
    assert load(tmp_path, f"{note}\nCH1\n" + rows("{a}")).interval == 1 / rate


def test_minutes_follow_only_a_name_of_time(tmp_path):
    recording = load(tmp_path, "time_min,V_min\n" + rows("{ns},{a}"))
    assert (recording.values.tolist(), recording.interval) == (A.tolist(), 1.5)


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
@pytest.mark.parametrize("head", ["Time (µs),V\n", "Time,CH1\nµs,V\n", "Interval,25 µs\nIndex,V\n"])
def test_micro_sign(tmp_path, head, encoding):
    text = head + rows("{i},{a}" if "Index" in head else "{ps},{a}")
    assert load(tmp_path, text.encode(encoding)).interval == 25e-6


@pytest.mark.parametrize(
    ("header", "channel", "expected"),
    [
        ("t,CH1,CH2", "CH2", B),
        ("t,CH1 (V),CH2 (V)", "ch2", B),
        ("t,CH1,CH2", 1, A),
        ("t,CH1,CH2", "2", B),
        ("t,CH2,CH4", 2, A),
        ("x-axis,2,1", "1", B),
        ("x-axis,2,1", 2, A),
        ("t,laser,reference", 2, B),
        ("", 2, B),
        ("Source,CH1,CH3\nSecond,Value,Value", "CH3", B),
    ],
)
def test_channels(tmp_path, header, channel, expected):
    recording = load(tmp_path, f"{header}\n" + rows("{t},{a},{b}"), channel)
    assert recording.values.tolist() == expected.tolist()


@pytest.mark.parametrize("channel", ["Time", "CH9", 0, 3])
def test_unknown_channel_lists_the_real_ones(tmp_path, channel):
    with pytest.raises(ValueError, match="the channels are 'CH1', 'CH2'"):
        load(tmp_path, "Time,CH1,CH2\n" + rows("{t},{a},{b}"), channel)


@pytest.mark.parametrize("row", [0, 1, 3, 30, N - 1])
@pytest.mark.parametrize(
    ("header", "good", "bad"),
    [
        ("Time,CH1\n", "{t},{a}", "{t},"),
        ("Time,CH1\n", "{t},{a}", "{t}"),
        ("Time,CH1\n", "{t},{a}", ",{a}"),
        ("Time,CH1\n", "{t},{a}", "{t},NaN"),
        ("Time,CH1\n", "{t},{a}", "{t},oops"),
        ("Time,CH1\n", "{t},{a}", "{t},0,5"),
        ("Time,CH1\n", "{t},{a}", "{t},9.9E+37"),
        ("Time,CH1\n", "{t},{a}", "{t},1\x002"),
        ("", "{t},{a}", "{t},"),
        ("", "{t},{a}", "{t},-inf"),
        ("", "{i},{a}", "{i},#N/A"),
        ("CH1,CH2\n", "{a},{b}", ",{b}"),
        ("", "{a}", "nan"),
        ("", "{a}", "1.2e-"),
        ("", "{a}", "0.12x4"),
        ("", "{a}", "0.1 2"),
        ("", "{a}", "\0\x000.12"),
        ("Volt\n", "{a}", "?0.12"),
        ("Volt\n", "{a}", "1,5"),
    ],
)
def test_a_spoilt_sample_is_named_wherever_it_is(tmp_path, header, good, bad, row):
    text = header + rows(good, 0, row) + rows(bad, row, row + 1) + rows(good, row + 1)
    with pytest.raises(ValueError, match=rf"line {row + 1 + bool(header)}\b"):
        load(tmp_path, text)


@pytest.mark.parametrize("row", [1, 3, 30])
@pytest.mark.parametrize("bad", ["", "oops"])
@pytest.mark.parametrize("good", ["{a}", "{t},{a}", "{i},{a}"])
def test_a_lost_line_is_never_skipped(tmp_path, good, bad, row):
    with pytest.raises(ValueError, match=rf"line ({row + 1}|{row + 2})\b"):
        load(tmp_path, rows(good, 0, row) + bad + "\n" + rows(good, row + 1))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (rows("{t},{a}", 0, 20) + rows("{t},{a}", 21), "gap at line 21"),
        (rows("{i},{a}", 0, 20) + rows("{i},{a}", 21), "gap at line 21"),
        ("0,0.5\n1e-9,0.1\n3e-9,0.7\n4e-9,0.2\n", "gap at line 3"),
        (rows("{t},{a}", 0, 20) + rows("{t},{a}", 19), "repeats at line 21"),
        (TIMED + TIMED, "backwards at line 41"),
        ("".join(f"{i + max(0, i - 24) / 5},{a}\n" for i, a in enumerate(A)), "changes at line 26"),
        ("".join(f"{t},{a}\n" for t, a in zip(np.abs(B).cumsum(), A, strict=True)), "uneven"),
        ("Time,CH1\n" + TIMED + "Time,CH1\n" + TIMED, "line 42 is not a sample"),
        ("Time,CH1,CH2\n" + rows("{t},0.5,{b}"), "constant.* line 2 to line 41"),
        (rows("{t}"), "no signal"),
        (rows("{i},{t}"), "no signal"),
        ("3,25\n1,5\n4,75\n2,125\n", "line 1 is ambiguous"),
        ("1,2\n" + rows("{a},{b}"), "line 1 is ambiguous"),
        ("t\tcounts\n0\t987\n1\t1,024\n2\t850\n", "line 3 is ambiguous"),
        ("Time (days),CH1\n" + TIMED, "'days', not a unit"),
        ("Interval,2 jiffies\n" + rows("{a}"), "line 1 .* unknown unit"),
        ("Interval,1e-9\nInterval,2e-9\n" + rows("{a}"), "line 1 .* line 2"),
        ("", "empty"),
        (",".join(map(str, A)) + ",,0.5", "cell 41 of line 1"),
        ("Time (ps),CH1\n0,0.5\n25x,0.1\n" + rows("{ps},{a}", 2), "line 3 .*25x"),
        ("Time,CH1\n", "no table"),
        ("Time,CH1,CH2\n" + rows("{t},{a} V,{b}"), "line 2 .* units in its cells"),
        ("Record Length,40\nGain,1.0\nTime,CH1\n", "no table"),
        ("Time,CH1\n0,1.5\n", "fewer than two"),
        ("Sample Rate: 1,250 MS/s\n" + rows("{a}"), "line 1 is ambiguous"),
        (TIMED.encode("utf-32"), "CSV UTF-8"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        load(tmp_path, text)


@pytest.mark.parametrize(
    ("start", "step", "form"),
    [
        (-6e-6, 2e-8, lambda t: f"{np.float32(t):.7e}"),
        (1e-2, 2e-9, lambda t: f"{np.float32(t):.9e}"),
        (1e-5, 2.5e-11, "{:.6e}".format),
        (1e-4, 2.5e-11, "{:.6e}".format),
        (0, 1 / 3e9, "{:.5g}".format),
        (0, 1 / 300, "{:.3f}".format),
    ],
)
def test_rounded_times_pass_and_a_gap_among_them_does_not(tmp_path, start, step, form):
    values = np.random.default_rng(1).integers(0, 99, 3000)
    lines = [f"{form(start + i * step)},{value}\n" for i, value in enumerate(values)]
    assert load(tmp_path, "".join(lines)).interval == pytest.approx(step, rel=1e-3, abs=0)
    with pytest.raises(ValueError, match="gap at line 2001"):
        load(tmp_path, "".join(lines[:2000] + lines[2008:]))


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    values=st.lists(st.floats(-1e6, 1e6), min_size=2, max_size=30, unique=True),
    step=st.floats(1e-12, 1),
    delimiter=st.sampled_from(",;\t "),
)
def test_what_numpy_writes_is_read_back(values, step, delimiter):
    with tempfile.TemporaryDirectory() as folder:
        table = np.column_stack([np.arange(len(values)) * step, values])
        header = f"time{delimiter}signal"
        np.savetxt(Path(folder, "a.txt"), table, delimiter=delimiter, header=header)
        recording = Recording.from_file(Path(folder, "a.txt"))
    np.testing.assert_allclose(recording.values, values, rtol=1e-15, atol=1e-300)
    assert recording.interval == pytest.approx(step, rel=1e-12, abs=0)


def test_lines_are_counted_across_blocks(tmp_path):
    values = np.random.default_rng(2).integers(0, 999, 300_000)
    lines = ["Time (ps),CH1\n"] + [f"{10 * i},{value}\n" for i, value in enumerate(values)]
    assert np.array_equal(load(tmp_path, "".join(lines) + "End\n").values, values)
    lines[290_000] = "2899990,\n"
    with pytest.raises(ValueError, match="gap at line 290001"):
        load(tmp_path, "".join(lines))


T = np.arange(N) * 2.5e-11


@pytest.mark.parametrize(
    ("array", "interval"),
    [
        (A, None),
        (A[:, None], None),
        (A[None], None),
        (np.column_stack([T, A]), 2.5e-11),
        (np.array([T, A, B]), 2.5e-11),
        (np.column_stack([np.arange(N), A]), None),
        (np.column_stack([A, B]), None),
        (np.rec.fromarrays([np.arange(N) * 25, A], names="time_ps,volts"), 2.5e-11),
    ],
)
def test_npy(tmp_path, array, interval):
    np.save(tmp_path / "a.npy", array)
    recording = Recording.from_file(tmp_path / "a.npy")
    assert (recording.values.tolist(), recording.interval) == (A.tolist(), interval)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([1.0, 2.0, np.nan]), "NaN at index 2"),
        (np.delete(np.column_stack([T, A]), 7, axis=0), "gap at index 7"),
        (np.ones(9), "constant"),
        (np.ones((3, 3, 3)), "shape"),
        (np.zeros(0), "shape"),
        (A + 1j, "not real"),
        (np.array([{}, {}]), "objects"),
    ],
)
def test_npy_refusals(tmp_path, array, message):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(ValueError, match=message):
        Recording.from_file(tmp_path / "a.npy")


def test_size_limits(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(reading.MAX_BYTES + 1)
    np.lib.format.open_memmap(tmp_path / "huge.npy", "w+", np.int8, (reading.MAX_SAMPLES + 1,))
    for name in ("huge.csv", "huge.npy"):
        with pytest.raises(ValueError, match="past the limit"):
            Recording.from_file(tmp_path / name)


def test_a_short_recording_is_reused_and_outlives_its_file(tmp_path):
    source = load(tmp_path, TIMED)
    model = PBRL("pbrl_gym/PaperCartPole-v0", rule="paper", source=source, seed=0).learn(10 * N)
    assert model.signal_passes == 10
    model.save(tmp_path / "model")
    (tmp_path / "trace.csv").unlink()
    stored = PBRL.load(tmp_path / "model").settings.source
    assert (stored.values.tolist(), stored.interval) == (A.tolist(), 2.5e-11)
