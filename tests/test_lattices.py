import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from paper_fields import TABLE_1, paper_fields

import sctwa
from sctwa.model import classify_fields


def _vectors(field):
    return np.stack([field.real, field.imag], axis=-1)


def _lattice(ny=64, nx=64):
    return np.linspace(-1, 1, nx) + 1j * np.linspace(-1, 1, ny)[:, None]


@pytest.mark.parametrize("name", TABLE_1)
def test_table_1(name):
    fields, labels = paper_fields(name, 150, 0.1, seed=2)
    assert np.mean(classify_fields(fields)["regime"] == labels) >= 0.93


@pytest.mark.parametrize("shape", [(64, 64), (20, 20), (33, 50), (50, 33), (256, 256)])
def test_every_answer_at_any_resolution(shape):
    z = _lattice(*shape)
    r, rng = np.abs(z), np.random.default_rng(0)
    hopf = z * (0.36 - r**2 + 1j)
    fields = [
        (hopf, "cycle"),
        (np.where(np.abs(r - 0.6) < 0.2, hopf, np.nan), "cycle"),
        (z * (1j - 0.05), "point"),
        (z * (1j - 8 * (r**2 - 0.15) * (r**2 - 0.55)), "cycle+point"),
        (2 * z.real - 8 * z.real**3 - 2j * z.imag, "point+point"),
        (np.where((np.abs(r - 0.6) < 0.2) & (np.abs(np.angle(z)) > np.pi / 4), hopf, np.nan), "transient"),
        (z, "transient"),
        (z * (1j + 0.3), "transient"),
        (z.conj(), "transient"),
        (1 + 1j * z.imag * (z.real + 1), "transient"),
        (rng.standard_normal((*shape, 2)) @ (1, 1j), "undetermined"),
        (0 * z, "undetermined"),
    ]
    assert list(classify_fields([_vectors(field) for field, _ in fields])["regime"]) == [name for _, name in fields]


@given(st.integers(0, 1000), st.integers(0, 3), st.booleans(), st.floats(-20, 20))
def test_quarter_turns_flips_and_units_change_nothing(seed, quarters, flip, log_scale):
    field = paper_fields("Sel'kov", 1, 0.8, seed)[0][0] @ (1, 1j)
    turned = np.rot90(field, -quarters) * 1j**quarters
    turned = (turned[::-1].conj() if flip else turned) * 10**log_scale
    table = classify_fields([_vectors(field), _vectors(turned)]).drop(columns="regime")
    np.testing.assert_allclose(table.iloc[0], table.iloc[1], atol=1e-3)


def test_extent_restores_the_jacobian_of_an_oblong_window():
    system = sctwa.systems.bz_reaction(a=12, b=4)
    physical = system.lattice() * (10, 20)
    assert classify_fields(physical, extent=(10, 20)).loc[0, "regime"] == system.analytic_regime == "cycle"


def test_bad_shapes():
    with pytest.raises(ValueError, match="moveaxis"):
        classify_fields(np.zeros((5, 2, 64, 64)))
    with pytest.raises(ValueError, match="extent"):
        classify_fields(np.zeros((9, 9, 2)), extent=(1, 0))
    assert classify_fields(np.zeros((0, 16, 16, 2))).empty
