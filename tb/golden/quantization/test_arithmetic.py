from dataclasses import replace

import pytest

from golden.errors import InputError
from golden.quantization.arithmetic import CONTEST, HeadScale, load_arithmetic


def load(tmp_path, text):
    (tmp_path / "a.toml").write_text(text)
    return load_arithmetic(str(tmp_path / "a.toml"))


def test_a_file_changes_a_preset(tmp_path):
    loaded = load(tmp_path, '\ufeffbase = "contest"\nhead_scale = "Own"\nsum_bits = 20\n')
    assert loaded == replace(CONTEST, head_scale=HeadScale.OWN, sum_bits=20)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("weight_bit = 4", "unknown key weight_bit"),
        ("weight_bits = 9", "outside 2..8"),
        ("weight_bits = true", "a whole number"),
        ('truncate = "no"', "true or false"),
        ('rounding = "up"', "one of half_up"),
        ("offset = 4", "needs rounding"),
        ('base = "mine"', "base must be one of"),
        ("rounding: floor", "not TOML"),
        ("# nothing", "holds no settings"),
    ],
)
def test_bad_settings_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text)
