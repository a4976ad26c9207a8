"""Encodings, line ends and files that are not text."""

import gzip
import io
import zipfile

import numpy as np
import pytest
from scipy.io import savemat

from pbrl_gym.sources.reading import body, text
from tests.sources.tables import A, load, rows

SAMPLES = rows("{ps},{a}")


@pytest.mark.parametrize(
    ("head", "encoding"),
    [
        ("Time (µs),T (°C)", "cp1252"),
        ("时间(μs),电压", "gbk"),
        ("時間(μs),電圧", "shift_jis"),
        ("时间(μs),电压", "utf-8"),
        ("时间(μs),电压", "utf-8-sig"),
        ("\ufeff时间(μs),电压", "utf-16-le"),
        ("\ufeff时间(μs),电压", "utf-16-be"),
    ],
)
def test_encodings_that_need_no_keyword(tmp_path, head, encoding):
    recording = load(tmp_path, f"{head}\n{SAMPLES}".encode(encoding))
    assert (recording.values.tolist(), recording.interval) == (A.tolist(), 25e-6)


@pytest.mark.parametrize("encoding", ["gbk", "utf-32", "utf-16-le"])
@pytest.mark.parametrize("time", ["时间(微秒)", "时间μs"])
def test_encodings_that_need_the_keyword(tmp_path, time, encoding):
    content = (f"{time},电压\n" + rows("{ns},{a}")).encode(encoding)
    with pytest.raises(ValueError, match="encoding="):
        load(tmp_path, content)
    recording = load(tmp_path, content, "电压", encoding=encoding)
    assert (recording.values.tolist(), recording.interval) == (A.tolist(), 25e-9)


def test_a_given_encoding_is_held_to(tmp_path):
    with pytest.raises(ValueError, match="not text in encoding='utf-8'"):
        load(tmp_path, f"Time (µs),V\n{SAMPLES}".encode("cp1252"), encoding="utf-8")
    marked = load(tmp_path, rows("{a}").encode("utf-8-sig"), encoding="utf-8")
    assert marked.values.tolist() == A.tolist()


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_block_may_end_anywhere(tmp_path, monkeypatch, encoding, end):
    monkeypatch.setattr(text, "_BLOCK_BYTES", 7)
    recording = load(tmp_path, f"时间(μs),电压\n{SAMPLES}".replace("\n", end).encode(encoding))
    assert (recording.values.tolist(), recording.channel) == (A.tolist(), "电压")


def test_the_limit_on_samples_holds_for_text(tmp_path, monkeypatch):
    monkeypatch.setattr(body, "MAX_SAMPLES", 10)
    with pytest.raises(ValueError, match="limit of 10"):
        load(tmp_path, SAMPLES)


def zipped(compression):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        archive.writestr(zipfile.ZipInfo("sheet1.xml"), SAMPLES, compression)
    return buffer.getvalue()


def matlab():
    buffer = io.BytesIO()
    savemat(buffer, {"data": A})
    return buffer.getvalue()


NOISE = np.random.default_rng(0).normal(size=5000)
BINARY = {
    "zip": zipped(zipfile.ZIP_DEFLATED),
    "stored zip": zipped(zipfile.ZIP_STORED),
    "gzip": gzip.compress(SAMPLES.encode(), mtime=0),
    "matlab": matlab(),
    "floats": NOISE.tobytes(),
    "bytes like digits": (45 + 15 * NOISE).astype(np.int8).tobytes(),
    "high bytes": (128 + 10 * NOISE).astype(np.uint8).tobytes(),
    "text, then words": b"Points,5000\nGain,1.5\n" * 50 + (900 * NOISE).astype("<i2").tobytes(),
    "zeros": bytes(5000),
}


@pytest.mark.parametrize("kind", BINARY)
def test_a_binary_file_is_called_binary(tmp_path, kind):
    with pytest.raises(ValueError, match="is a binary file"):
        load(tmp_path, BINARY[kind])


def test_text_padded_with_nuls_is_text(tmp_path):
    assert load(tmp_path, SAMPLES + "\0" * 30).values.tolist() == A.tolist()
