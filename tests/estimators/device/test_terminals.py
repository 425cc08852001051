import pytest

from rfann_cli.data.table import Table
from rfann_cli.estimators.device.terminals import complete_device
from rfann_cli.models.device_settings import Device
from rfann_cli.utils.errors import SettingError


def test_fet_branches_and_substrate_are_inferred_from_column_names():
    fet = complete_device(Device(), Table({}), ["w", "Vg", "v_ds", "vb"], ["Id", "igd", "S"])
    assert fet.terminals == ("d", "g", "s", "b")
    assert fet.voltages == {"Vg": ("g", "s"), "v_ds": ("d", "s"), "vb": ("b", "s")}
    assert (fet.channel_current, fet.currents["igd"], list(fet.charges)) == (
        "Id",
        ("g", "d"),
        ["qg", "qd"],
    )


def test_bjt_has_default_ports_and_no_channel():
    bjt = complete_device(Device(kind="bjt"), Table({}), ["vbe", "vce"], ["ic", "ib"])
    assert (bjt.terminals, bjt.ports, bjt.channel_current) == (("c", "b", "e"), ("b", "c"), None)


@pytest.mark.parametrize(
    ("settings", "inputs", "key"),
    [
        ({"terminals": ["d", "g", "g"]}, ["vgs", "vds"], "device.terminals"),
        ({}, ["vgs", "vds", "vgd"], "device.voltages"),
        ({"dispersion": 1e-6}, ["vgs", "vds"], "device.dispersion"),
    ],
)
def test_inconsistent_device_error_names_the_key(settings, inputs, key):
    with pytest.raises(SettingError) as error:
        complete_device(Device(**settings), Table({}), inputs, ["id"])
    assert error.value.key == key
