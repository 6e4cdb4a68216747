import subprocess
import sys

import pytest

from galmass.tracers import globular_clusters, read_catalog, satellites


def test_satellites_carry_our_names():
    table = satellites().set_index("key")
    assert len(table) == 303
    antlia = table.loc["antlia_2"]
    assert (antlia.distance, antlia.distance_error) == (124.17, 5.14)
    assert (antlia.radial_velocity, antlia.radial_velocity_error) == (288.8, 0.4)
    assert (antlia.pmra_error, antlia.pmdec_error, antlia.vlos_sigma) == (0.008, 0.009, 5.98)


def test_each_call_gives_a_fresh_table():
    table = satellites()
    table["ra"] = 0.0
    assert satellites().ra.max() > 350


def test_clusters_are_confirmed_and_not_of_sagittarius():
    clusters = globular_clusters()
    names = set(clusters.name)
    assert len(clusters) == 187
    assert {"Palomar 5", "Sagittarius II"} <= names
    assert not {"NGC 6715", "NGC 2419", "Terzan 7", "Antlia II"} & names
    assert "camargo_1102" not in set(clusters.key)


def test_clusters_read_without_options():
    stars = read_catalog(globular_clusters()).stars.set_index("name")
    assert stars.reason.value_counts().to_dict() == {"": 185, "no velocity": 2}
    assert stars.loc["Palomar 5", "distance_error"] == pytest.approx(0.05 * 21.94)
    assert stars.loc["Palomar 5", "radial_velocity_error"] == 0.6


@pytest.mark.parametrize("beyond", [0, 100, 200])
def test_distant_dwarfs_pass_the_unit_checks(beyond):
    dwarfs = satellites().query("kind == 'dwarf' and distance > @beyond")
    stars = read_catalog(dwarfs).stars
    assert stars.distance.equals(dwarfs.distance)
    assert (stars.reason == "").mean() > 0.7


def test_reading_a_dataframe_needs_neither_jax_nor_astropy():
    code = (
        "import sys, galmass.tracers as t; t.read_catalog(t.globular_clusters());"
        "print([name for name in ('jax', 'astropy') if name in sys.modules])"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stdout.strip() == "[]", result.stderr
