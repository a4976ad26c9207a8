"""Whatever a kernel reads, a change to it is seen: after a restart, and within a process."""

import sys
from types import ModuleType

import numba
import numpy as np
import pytest
from numba.core import event

from pbrl_gym.jit import bind, binding, digest, kernel
from tests.toys import python

HEADER = """
import enum, functools, math, types, typing
import numba, numpy as np
from numba.extending import intrinsic, overload, overload_method, register_jitable
from pbrl_gym.jit import kernel, routine
"""
READ = "\n@kernel\ndef read():\n    return "
STUB = "\ndef stub(): ...\n@overload(stub)\ndef _():\n    value = {}\n    return lambda: value"
MODULE = "m = types.ModuleType('settings'); m.gain = VALUE"


def overloaded(setup, expression):
    return setup + STUB.format(expression) + READ + "stub()"


# In each, `read()` gives VALUE.
CASES = {
    "IntEnum": "class E(enum.IntEnum): A = VALUE" + READ + "E.A + 0",
    "Enum": "class E(enum.Enum): A = VALUE" + READ + "E.A.value",
    "member": "A = enum.IntEnum('E', {'A': VALUE}).A" + READ + "A.value",
    "module": MODULE + READ + "m.gain",
    "passed module": MODULE + "\n@kernel\ndef get(of): return of.gain" + READ + "get(m)",
    "lazy module": "m = types.ModuleType('lazy')\ndef get(name):\n"
    "    if name != 'gain': raise AttributeError(name)\n    return VALUE\n"
    "m.__getattr__ = get" + READ + "m.gain",
    "NamedTuple": "class P(typing.NamedTuple): a: int\np = P(VALUE)" + READ + "p.a",
    "scalar": "x = np.float32(VALUE)" + READ + "x",
    "scalar type": "T = np.int8 if VALUE == 1 else np.int16" + READ + "1 + (T(300) == 300)",
    "record fields": "names = 'ab' if VALUE == 1 else 'ba'\n"
    "r = np.array([(1, 2)], [(name, 'i8') for name in names])" + READ + "r[0].a",
    "long array": "x = np.zeros(5000); x[2500] = VALUE" + READ + "x[2500]",
    "default": "@kernel\ndef get(x=VALUE): return x" + READ + "get()",
    "closure": "def make(x): return kernel(lambda: x)\nget = make(VALUE)" + READ + "get()",
    "closure met twice": "def make(x): return kernel(lambda: x)\na, b = make(1), make(2)\n"
    "c = [a, b][VALUE - 1]" + READ + "0 * a() * b() + c()",
    "jitable": "@register_jitable\ndef get(): return VALUE" + READ + "get()",
    "vectorize": "@numba.vectorize\ndef get(x): return x * VALUE" + READ + "get(1)",
    "declared vectorize": "@numba.vectorize(['i8(i8)'])\ndef get(x): return x * VALUE"
    + (READ + "get(1)"),
    "declared return": "@numba.njit('i1(i8)' if VALUE == 1 else 'i8(i8)')\ndef get(x): return x"
    + (READ + "1 + (get(300) == 300)"),
    "intrinsic": "@intrinsic\ndef get(_):\n    return numba.int64(), "
    "lambda context, *_: context.get_constant(numba.int64, VALUE)" + READ + "get()",
    "overload": overloaded("", "VALUE"),
    "class attribute": overloaded("class B: gain = VALUE\nclass C(B): ...", "C.gain"),
    "instance": overloaded("class C: ...\nc = C(); c.gain = VALUE", "c.gain"),
    "slots": overloaded("class C: __slots__ = ['gain']\nc = C(); c.gain = VALUE", "c.gain"),
    "property": overloaded("class C: gain = property(lambda _: VALUE)\nc = C()", "c.gain"),
    "namespace": overloaded("c = types.SimpleNamespace(gain=VALUE)", "c.gain"),
    "keyword default": overloaded("def get(*, x=VALUE): return x", "get()"),
    "partial": overloaded("get = functools.partial(lambda x: x, VALUE)", "get()"),
}
REBOUND = ["jitable", "vectorize", "declared vectorize", "overload", "intrinsic"]
read = None


def loop(x):
    return x + read()


@pytest.fixture(autouse=True)
def empty_caches(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(binding, "_bound", {})
    monkeypatch.setitem(sys.modules, "mine", ModuleType("mine"))


def define(source):
    scope = {"__name__": "mine"}
    exec(HEADER + source, scope)
    return scope


def result(scope):
    return bind(loop, (0,), read=scope["read"])(0)


@pytest.mark.parametrize("name", CASES)
def test_an_edit_is_seen_and_the_old_entry_is_found_again(name):
    scopes = [define(CASES[name].replace("VALUE", value)) for value in "121"]
    assert [result(scope) for scope in scopes[:2]] == [1, 2]
    with event.install_recorder("numba:compile") as compiled:
        assert result(scopes[2]) == 1
    assert "loop" not in [each.data["dispatcher"].__name__ for _, each in compiled.buffer]


@pytest.mark.parametrize("name", REBOUND)
def test_a_rebound_global_is_seen(name):
    scope = define("VALUE = 1\n" + CASES[name])
    assert result(scope) == 1
    scope["VALUE"] = 2
    assert result(scope) == 2


def test_a_method_given_to_numbas_own_types_is_covered():
    source = "@overload_method(numba.types.Integer, 'own_method')\ndef _(x): return lambda x: 7"
    scope = define(READ + "(1).own_method()")
    before, unrelated = digest(scope["read"]), digest(loop)
    define(source)
    assert digest(scope["read"]) != before and digest(loop) == unrelated
    assert result(scope) == 7


def test_an_enum_among_the_arguments_is_covered():
    def value_of(member):
        return member.value

    for value in (1, 2):
        member = define(f"class E(enum.Enum): A = {value}")["E"].A
        assert bind(value_of, (member,))(member) == value


def test_a_global_named_like_an_attribute_does_not_count():
    scope = define("@kernel\ndef read(step): return step.reward\nreward = 1")
    before = digest(scope["read"])
    scope["reward"] = 2
    assert digest(scope["read"]) == before


def test_print_options_hide_nothing():
    def reading(value):
        return kernel(lambda: value)

    with np.printoptions(legacy="1.13"):
        assert digest(reading(np.float64(1))) != digest(reading(np.nextafter(1.0, 2)))


def test_a_users_module_may_have_a_standard_modules_name(tmp_path):
    def digest_with(gain):
        (tmp_path / "wave.py").write_text(f"def gain(): return {gain}")
        code = "import wave; from pbrl_gym.jit import digest; print(digest(wave.gain))"
        return python(code, tmp_path, PYTHONDONTWRITEBYTECODE=1)

    assert digest_with(1) != digest_with(2)


@pytest.mark.parametrize("statement", ["from .tuning import gain", "from mine.tuning import gain"])
def test_an_import_inside_a_function_is_followed(statement, monkeypatch):
    tuning = ModuleType("mine.tuning")
    monkeypatch.setitem(sys.modules, "mine.tuning", tuning)
    scope = define(f"__package__ = 'mine'\ndef get():\n    {statement}\n    return gain")
    digests = set()
    for gain in (1, 2):
        tuning.gain = gain
        digests.add(digest(scope["get"]))
    assert len(digests) == 2


def test_every_process_finds_the_same_digests():
    code = """
from tests.jit.test_digests import CASES, define, digest
print(*(digest(define(case.replace("VALUE", "1"))["read"]) for case in CASES.values()))
"""
    assert python(code, PYTHONHASHSEED=1) == python(code, PYTHONHASHSEED=2)
