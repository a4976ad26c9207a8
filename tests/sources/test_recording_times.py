"""Time is never the signal, its unit is obeyed or refused, and a gap in it is a gap."""

from datetime import datetime, timedelta

import pytest

from tests.sources.tables import A, B, N, european, load, rows

UNEVEN = "".join(f"{i + 0.4 * (i % 3)}\t{a}\n" for i, a in enumerate(A))


def labview(delta_x, names, template):
    return (
        "LabVIEW Measurement\t\nWriter_Version\t2\nSeparator\tTab\nDate\t2024/03/01\n"
        "Time\t09:51:39.197\n***End_of_Header***\t\n\t\nChannels\t2\t\t\nSamples\t40\t40\t\n"
        "Time\t09:51:39.197\t09:51:39.197\t\nY_Unit_Label\tVolts\tg\t\nX_Dimension\tTime\tTime\t\n"
        f"X0\t0.0E+0\t0.0E+0\t\nDelta_X\t{delta_x}\t\n***End_of_Header***\t\t\t\n"
        f"{names}\tComment\n{rows(template)}"
    )


ONE, EACH = "X_Value\tVoltage\tShake", "X_Value\tVoltage\tX_Value\tShake"


@pytest.mark.parametrize("mark", ".,")
@pytest.mark.parametrize(
    ("delta_x", "names", "template", "intervals"),
    [
        ("0.025\t0.025", ONE, "{ns}\t{a}\t{b}", (0.025, 0.025)),
        ("0.025\t0.025", ONE, "\t{a}\t{b}", (0.025, 0.025)),
        ("0.025\t0.05", ONE, "\t{a}\t{b}", (0.025, 0.05)),
        ("25\t25", ONE, "{ps}.000000\t{a}\t{b}", (25, 25)),
        ("1.0E-9\t1.0E-9", ONE, "0.000000\t{a}\t{b}", (1e-9, 1e-9)),
        ("0.025\t\t25", EACH, "{ns}\t{a}\t{ps}\t{b}", (0.025, 25)),
        ("0.025\t\t0.05", EACH, "\t{a}\t\t{b}", (0.025, 0.05)),
    ],
)
def test_labview(tmp_path, delta_x, names, template, intervals, mark):
    text = labview(delta_x, names, template).replace(".", mark)
    first, second = load(tmp_path, text), load(tmp_path, text, 2)
    assert (first.channel, first.values.tolist()) == ("Voltage", A.tolist())
    assert (second.channel, second.values.tolist()) == ("Shake", B.tolist())
    assert (first.interval, second.interval) == intervals


@pytest.mark.parametrize(
    "name",
    ["X_Value", "X Values", "Time - Plot 0", "Time data", "Czas", "Время", "時間", "Aeg", "t"],
)
def test_uneven_time_is_refused_under_any_name(tmp_path, name):
    with pytest.raises(ValueError, match="uneven time base.*time=None"):
        load(tmp_path, f"{name}\tVoltage\n{UNEVEN}")


@pytest.mark.parametrize(
    "names", ["Aeg\tU\tAeg\tI", "Time\tU\tTime.1\tI", "t\tU\tTime - Plot 1\tI", "x\tU\tx2\tI"]
)
def test_a_second_time_column_is_no_channel(tmp_path, names):
    text = "".join(f"{line}\t{line}\n" for line in UNEVEN.splitlines())
    with pytest.raises(ValueError, match="the channels are 'U', 'I'$"):
        load(tmp_path, f"{names}\n{text}", 3)


@pytest.mark.parametrize("name", ["I_s", "S", "T (K)"])
def test_a_signal_that_only_sounds_like_time_is_a_channel(tmp_path, name):
    recording = load(tmp_path, f"Time,{name},CH2\n" + rows("{t},{a},{b}"))
    assert (recording.values.tolist(), recording.interval) == (A.tolist(), 2.5e-11)


def test_a_remark_on_the_unit_of_time(tmp_path):
    recording = load(tmp_path, "# time in ms\n" + rows("{ps} {a}"))
    assert (recording.values.tolist(), recording.interval) == (A.tolist(), 0.025)


def test_uneven_time_alone_is_no_signal(tmp_path):
    with pytest.raises(ValueError, match="no signal"):
        load(tmp_path, "Time\n" + "".join(f"{t}\n" for t in abs(A).cumsum()))


@pytest.mark.parametrize(
    ("head", "unit"),
    [
        ("时间s,CH1", 1),
        ("时间ms,CH1", 1e-3),
        ("时间(毫秒),CH1", 1e-3),
        ("时间/纳秒,CH1", 1e-9),
        ("時間μs,CH1", 1e-6),
        ("時間[マイクロ秒],CH1", 1e-6),
        ("Время (мкс),CH1", 1e-6),
        ("Zeit in Millisekunden,CH1", 1e-3),
        ("TimeMs,CH1", 1e-3),
        ("time_ns_ch1,CH1", 1e-9),
        ("Time [ns] (relative),CH1", 1e-9),
        ("Time in ms since the trigger,CH1", 1e-3),
        ("Zeitµs,CH1", 1e-6),
        ("X_Unit_Label,ms\nX_Value,CH1", 1e-3),
        ("Time unit: [us]\nTime,CH1", 1e-6),
        ("Horizontal Units,ns\nX,CH1", 1e-9),
        ("Horizontal Units,us\nSecond,Volt", 1),
    ],
)
def test_a_stated_unit_is_obeyed(tmp_path, head, unit):
    recording = load(tmp_path, f"{head}\n" + rows("{ps},{a}"))
    assert recording.values.tolist() == A.tolist()
    assert recording.interval == pytest.approx(25 * unit, rel=1e-12, abs=0)


@pytest.mark.parametrize("name", ["Time_offset", "Time series", "t_sim", "Time A", "Time (UTC)"])
def test_other_words_after_time_are_no_unit(tmp_path, name):
    assert load(tmp_path, f"{name},CH1\n" + rows("{t},{a}")).interval == 2.5e-11


def test_a_stated_unit_is_obeyed_for_a_tiny_step(tmp_path):
    samples = "".join(f"{i * 5e-8:e},{a}\n" for i, a in enumerate(A))
    assert load(tmp_path, f"Horizontal Units,ms\nTime,CH1\n{samples}").interval == 5e-11


@pytest.mark.parametrize(
    "head",
    [
        "Time (jiffies),CH1",
        "time_jiffies,CH1",
        "Time in days,CH1",
        "t/jiffies,CH1",
        "t (days),CH1",
        "时间/天,CH1",
        "Time (ås),CH1",
        "Time,CH1\njiffies,V",
        "Horizontal Units,jiffies\nTime,CH1",
        "Horizontal Units,10 ns\nTime,CH1",
        "Sample Interval,25,jiffies\nIndex,CH1",
        "Horizontal Units,ms\nSample Rate,0.04\nTime,CH1",
    ],
)
def test_a_unit_in_doubt_is_refused_until_the_interval_is_given(tmp_path, head):
    text = f"{head}\n" + rows("{ps},{a}")
    with pytest.raises(ValueError, match="interval="):
        load(tmp_path, text)
    recording = load(tmp_path, text, interval=3e-9)
    assert (recording.values.tolist(), recording.interval) == (A.tolist(), 3e-9)


def test_unix_milliseconds_are_not_taken_for_seconds(tmp_path):
    samples = "".join(f"{1_700_000_000_000 + 10 * i},{a}\n" for i, a in enumerate(A))
    with pytest.raises(ValueError, match="no unit.*interval="):
        load(tmp_path, f"timestamp,CH1\n{samples}")
    assert load(tmp_path, f"timestamp_ms,CH1\n{samples}").interval == 0.01


def test_a_spreadsheets_days_are_not_taken_for_seconds(tmp_path):
    samples = "".join(f"{45_322 + i / 86_400:.10f},{a}\n" for i, a in enumerate(A))
    with pytest.raises(ValueError, match="count of days.*interval="):
        load(tmp_path, f"Timestamp,CH1\n{samples}")


def stamped(form, step=0.25, delimiter=","):
    """Lines that run past midnight at the end of a month."""
    start = datetime(2024, 1, 31, 23, 59, 56)
    times = [start + timedelta(seconds=step * i) for i in range(N)]
    return [f"{times[i]:{form}}{delimiter}{A[i]}{delimiter}{B[i]}\n" for i in range(N)]


@pytest.mark.parametrize("has_header", [True, False])
@pytest.mark.parametrize(
    ("form", "header", "step"),
    [
        ("%H:%M:%S.%f", "Time,CH1,CH2", 0.25),
        ("%H:%M:%S,%f", "Uhrzeit;CH1;CH2", 0.25),
        ("%I:%M:%S.%f %p", "When,CH1,CH2", 0.25),
        ("%M:%S.%f", "Time,CH1,CH2", 0.25),
        ("%H:%M", "Time,CH1,CH2", 60),
        ("%Y-%m-%dT%H:%M:%S.%fZ", "Timestamp,CH1,CH2", 0.25),
        ("%Y-%m-%d %H:%M:%S.%f+01:00", "Timestamp,CH1,CH2", 0.25),
        ("%Y-%m-%d %H:%M:%S.%f", "Timestamp CH1 CH2", 0.25),
        ("%Y-%m-%d %I:%M:%S %p", "Date Time Half CH1 CH2", 2),
        ("%d.%m.%Y;%H:%M:%S", "Datum;Zeit;CH1;CH2", 2),
        ("%m/%d/%y %H:%M:%S", "Time\tCH1\tCH2", 2),
        ("%d-%b-%Y %H:%M:%S", "Time,CH1,CH2", 2),
        ("%a %b %d %Y %H:%M:%S CET", "Time,CH1,CH2", 2),
        ("[%H:%M:%S:%f]", "Time,CH1,CH2", 0.25),
        ("%j days %H:%M:%S", "Time,CH1,CH2", 2),
        ("%d/%m/%Y", "Date,CH1,CH2", 86_400),
    ],
)
def test_clock_times_give_the_interval_and_show_a_gap(tmp_path, form, header, step, has_header):
    delimiter = header[-4]
    top, lines = [f"{header}\n"] * has_header, stamped(form, step, delimiter)
    recording = load(tmp_path, "".join(top + lines), "CH2" if has_header else 2)
    assert (recording.values.tolist(), recording.interval) == (B.tolist(), step)
    gapped = "".join(top + lines[:20] + lines[21:])
    with pytest.raises(ValueError, match=rf"gap at line {21 + has_header}\b"):
        load(tmp_path, gapped)
    assert len(load(tmp_path, gapped, time=None).values) == N - 1


def test_a_gap_of_whole_days_is_a_gap(tmp_path):
    lines = stamped("%Y-%m-%d,%H:%M:%S", 1)
    lines[30:] = [line.replace("02-01", "02-03") for line in lines[30:]]
    with pytest.raises(ValueError, match="gap at line 31"):
        load(tmp_path, "".join(lines))


def test_a_total_below_clock_times_is_no_sample(tmp_path):
    text = "".join(stamped("%H:%M:%S.%f")) + "Total,3.5,2.5\n"
    assert load(tmp_path, text).values.tolist() == A.tolist()


def test_a_change_of_zone_is_no_gap(tmp_path):
    text = "2024-03-31T01:59:59+01:00,1.5\n2024-03-31T03:00:00+02:00,0.5\n"
    assert load(tmp_path, f"{text}2024-03-31T01:00:01Z,2.5\n").interval == 1


def test_a_clock_coarser_than_the_samples(tmp_path):
    lines = stamped("%H:%M:%S", 0.125)[3:]
    assert load(tmp_path, european("".join(lines))).interval == 0.125
    with pytest.raises(ValueError, match="uneven time base"):
        load(tmp_path, "".join(lines[:8] + lines[28:]))


def test_a_clock_that_stands_still_is_passed_over(tmp_path):
    text = "dt,0.5\nTrigger,CH1\n" + rows("12:30:01,{a}")
    assert load(tmp_path, text).interval == 0.5


def test_a_clock_tells_more_than_an_index_and_less_than_seconds(tmp_path):
    lines = stamped("%H:%M:%S.%f")
    indexed = load(tmp_path, "".join(f"{i},{line}" for i, line in enumerate(lines)))
    timed = load(tmp_path, "".join(f"{i * 0.251:.3f},{line}" for i, line in enumerate(lines)))
    assert (indexed.interval, timed.interval) == (0.25, 0.251)
    assert indexed.values.tolist() == timed.values.tolist() == A.tolist()


@pytest.mark.parametrize("row", [0, 1, 20, N - 1])
@pytest.mark.parametrize("spoilt", ["{clock},,0.5", "{clock},oops,0.5", ",0.5,0.5", "1x,0.5,0.5"])
def test_a_spoilt_sample_beside_a_clock_is_named(tmp_path, spoilt, row):
    lines = stamped("%H:%M:%S.%f")
    lines[row] = spoilt.format(clock=lines[row].partition(",")[0]) + "\n"
    with pytest.raises(ValueError, match=rf"line {row + 2}\b"):
        load(tmp_path, "Time,CH1,CH2\n" + "".join(lines))
