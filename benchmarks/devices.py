"""Circuits built from ngspice's own transistors, and again from models learnt from them.

    python benchmarks/devices.py DIRECTORY
    python benchmarks/devices.py DIRECTORY mirror ring

DIRECTORY keeps the simulated data and the models, so a second run only simulates the circuits.
Every model has default settings. Times are processor times.
"""

import argparse
import itertools
import re
import resource
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml
from scipy.stats import qmc

import rfann_cli as rfann

ORIGINALS = """
.model n4 nmos level=54 version=4.8 toxe=2.6n vth0=0.4 u0=0.03 cgso=0.2n cgdo=0.2n tnoimod=0
.model p4 pmos level=54 version=4.8 toxe=2.6n vth0=-0.4 u0=0.01 cgso=0.2n cgdo=0.2n
.model gp npn is=2e-16 bf=120 vaf=40 ikf=60m ise=1e-15 ne=1.8 br=3 rb=12 re=0.8 rc=4
+ cje=0.3p vje=0.9 mje=0.35 cjc=0.08p vjc=0.7 mjc=0.35 tf=5p
.subckt nmos d g s b
m1 d g s b n4 w=2u l=0.18u ad=0.8p as=0.8p pd=2.8u ps=2.8u nrd=0 nrs=0
.ends
.subckt pmos d g s b
m1 d g s b p4 w=4u l=0.18u ad=1.6p as=1.6p pd=4.8u ps=4.8u nrd=0 nrs=0
.ends
.subckt npn c b e
q1 c b e gp
.ends
"""
MOS_RANGES = {"vg": (-0.3, 1.4), "vd": (0, 1.4), "vb": (-1.3, 0.2)}


class Transistor(NamedTuple):
    pins: str
    ranges: dict[str, tuple[float, float]]
    """Of the voltage at each port."""
    currents: list[str]
    temperatures: list[float]
    bias_count: int
    sweep: str
    config: dict[str, object]


MOS_CONFIG = {"outputs": ["id", "S"], "device": {"kind": "fet", "ports": ["g", "d", "b"]}}
NMOS = Transistor("d g 0 b", MOS_RANGES, ["id"], [-40, 0, 40, 80, 125], 1024, "4 1g 4g", MOS_CONFIG)
TRANSISTORS = {
    "nmos": NMOS,
    "pmos": NMOS._replace(ranges={name: (-b, -a) for name, (a, b) in MOS_RANGES.items()}),
    "npn": Transistor(
        "c b 0",
        {"vb": (0.6, 0.9), "vc": (0.3, 3.3)},
        ["ic", "ib"],
        [27],
        256,
        "8 0.5g 7.5g",
        {"outputs": ["ic", "ib", "S", "noise"], "device": "bjt"},
    ),
}


class Simulation(NamedTuple):
    values: np.ndarray
    """The numbers of each output line that starts with `result`."""
    seconds: float
    is_stepped: bool
    """Whether an operating point needed gmin or source stepping."""


def simulate(directory: Path, library: str, circuit: str, commands: str) -> Simulation:
    control = f".control\nset num_threads=1\n{commands}\nquit\n.endc"
    deck = f"benchmark\n{library}\n{circuit}\n{control}\n.end\n"
    (directory / "deck.cir").write_text(deck)
    start_seconds = measure_child_seconds()
    process = subprocess.run(
        ["ngspice", "-n", "-b", "deck.cir"], cwd=directory, capture_output=True, text=True
    )
    log = process.stdout + process.stderr
    values = [line.split() for line in re.findall(r"^result (.*)", log, re.MULTILINE)]
    if "abort" in log or "no such" in log:
        raise RuntimeError(log[-3000:])
    seconds = measure_child_seconds() - start_seconds
    return Simulation(np.array(values, float), seconds, "stepping" in log)


def measure_child_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def characterize(directory: Path, name: str, transistor: Transistor) -> None:
    """Write NAME.csv: currents, S-parameters and any noise parameters at Sobol biases."""
    voltages = list(transistor.ranges)
    circuit = f"x1 {transistor.pins} {name}\n.options reltol=1e-7 vntol=1e-10 abstol=1e-16\n"
    for port, (_, pin) in enumerate(voltages, 1):  # each port has a bias tee
        circuit += f"v{pin} dc{pin} 0 0\nl{pin} dc{pin} {pin} 1m\nc{pin} {pin} rf{pin} 1u\n"
        circuit += f"vp{pin} rf{pin} 0 dc 0 ac 1 portnum {port} z0 50\n"
    ports = range(1, len(voltages) + 1)
    columns = {v: f"op1.v({v[1]})" for v in voltages}
    columns |= {current: f"-op1.i(v{current[1]})" for current in transistor.currents}
    complex_columns = {f"S{i}{j}": f"s_{i}_{j}" for i in ports for j in ports}
    for key, vector in complex_columns.items():
        columns |= {f"{key}_re": f"real({vector})", f"{key}_im": f"imag({vector})"}
    low, high = np.transpose(list(transistor.ranges.values()))
    biases = qmc.scale(qmc.Sobol(len(low), rng=0).random(transistor.bias_count), low, high)
    commands = ["set numdgt=12 wr_singlescale appendwrite"]
    for index, bias in enumerate(biases):
        temperature = transistor.temperatures[index * len(transistor.temperatures) // len(biases)]
        commands += [f"alter {v} {value}" for v, value in zip(voltages, bias, strict=True)]
        commands += [f"option temp={temperature}", "op", f"sp lin {transistor.sweep}"]
        expressions = [*columns.values(), temperature]
        commands += [f"let y{i} = {each} + 0*real(frequency)" for i, each in enumerate(expressions)]
        commands += [f"wrdata {name}.txt " + " ".join(f"y{i}" for i in range(len(expressions)))]
        commands += ["destroy all"]
    (directory / f"{name}.txt").unlink(missing_ok=True)
    simulate(directory, ORIGINALS, circuit, "\n".join(commands))
    rows = np.loadtxt(directory / f"{name}.txt")
    table = dict(zip(["freq", *columns, "temp [degC]"], rows.T, strict=True))
    if "noise" in str(transistor.config):
        table |= characterize_noise(directory, name, transistor, biases, table["freq"])
    rows, header = np.transpose(list(table.values())), ",".join(table)
    np.savetxt(directory / f"{name}.csv", rows, "%.12g", ",", header=header, comments="")


def characterize_noise(
    directory: Path, name: str, transistor: Transistor, biases: np.ndarray, freq: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the noise parameters, from the input noise current with four source admittances.

    ngspice 39's `sp` analysis gives a source reflection that disagrees with its `noise` analysis.
    """
    circuit = f"""x1 {transistor.pins} {name}
        vb dcb 0 0
        lb dcb b 1m
        vc dcc 0 0
        lc dcc c 1m
        cb b source 1u
        i1 0 source dc 0 ac 1
        rs source 0 50 noisy=0
        cs source 0 1p"""
    sources = [(200, 1e-18), (50, 1e-18), (10, 1e-18), (50, 1e-12)]
    commands = ["set numdgt=12 appendwrite"]
    for (vb, vc), (resistance, capacitance) in itertools.product(biases, sources):
        commands += [f"alter vb {vb}", f"alter vc {vc}"]
        commands += [f"alter rs {resistance}", f"alter cs {capacitance}"]
        commands += [f"noise v(c) i1 lin {transistor.sweep}"]
        commands += ["wrdata noise.txt noise1.inoise_spectrum", "destroy all"]
    (directory / "noise.txt").unlink(missing_ok=True)
    simulate(directory, ORIGINALS, circuit, "\n".join(commands))
    currents = np.loadtxt(directory / "noise.txt")[:, 1].reshape(len(biases), len(sources), -1)
    powers = currents.transpose(0, 2, 1).reshape(-1, len(sources), 1) ** 2 / (
        4 * 1.380649e-23 * 290
    )
    y = np.transpose([1 / r + 2j * np.pi * freq * c for r, c in sources])
    # The power is Gs (Fmin - 1) + Rn |Ys - Yopt|^2.
    matrix = np.stack([np.ones(y.shape), abs(y) ** 2, y.real, y.imag], axis=-1)
    gn, rn, real_slope, imaginary_slope = np.linalg.solve(matrix, powers)[..., 0].T
    susceptance = -imaginary_slope / (2 * rn)
    optimum = np.sqrt(gn / rn - susceptance**2) + 1j * susceptance
    reflection = (1 - 50 * optimum) / (1 + 50 * optimum)
    return {
        "nfmin_db": 10 * np.log10(1 + real_slope + 2 * rn * optimum.real),
        "gamma_opt_re": reflection.real,
        "gamma_opt_im": reflection.imag,
        "rn": rn,
    }


def export_model(directory: Path, name: str) -> str:
    """Return the subcircuit of the transistor `name`, after simulating and training if needed."""
    transistor, config_path = TRANSISTORS[name], directory / f"{name}.yaml"
    if not (directory / f"{name}.csv").exists():
        characterize(directory, name, transistor)
    inputs = [*transistor.ranges, *["temp"] * (len(transistor.temperatures) > 1)]
    config = {"data": f"{name}.csv", "inputs": inputs, "split": {"by": inputs}}
    config_path.write_text(yaml.safe_dump(config | transistor.config))
    model_path = directory / "runs" / name / "model.h5"
    if not model_path.exists():
        start_seconds = measure_child_seconds()
        subprocess.run(["rfann", "run", config_path.name], cwd=directory, check=True)
        print(f"Trained and tested {name} in {measure_child_seconds() - start_seconds:.0f} s.")
    rfann.export(model_path, to="spice", output=directory / f"{name}.sub", name=name)
    return f".include {name}.sub"


Simulator = Callable[[str, str], Simulation]


def simulate_gate(run: Simulator) -> dict[str, float]:
    """A transmission gate's resistance, and its delay in each direction."""
    circuit = """vdd vdd 0 1.2
        vin in 0 dc 0 pulse(0 1.2 0.1n 20p 20p 1n 3n)
        vout load in 0.01
        xn load vdd in 0 nmos
        xp load 0 in vdd pmos
        xn2 out vdd in 0 nmos
        xp2 out 0 in vdd pmos
        cl out 0 50f"""
    levels = [0.1, 0.35, 0.6, 0.85, 1.1]
    commands = "".join(
        f"alter vin {level}\nop\nlet r = -0.01/i(vout)\necho result $&r\n" for level in levels
    )
    commands += "alter vin 0\ntran 2p 2n\n"
    for edge in "rise", "fall":
        commands += f"meas tran t trig v(in) val=0.6 {edge}=1 targ v(out) val=0.6 {edge}=1\n"
        commands += "echo result $&t\n"
    names = [*(f"resistance at {level} V" for level in levels), "rise delay", "fall delay"]
    return dict(zip(names, run(circuit, commands).values[:, 0], strict=True))


def simulate_mirrors(run: Simulator) -> dict[str, float]:
    """The output currents of a MOS and a bipolar mirror, each from a cold start."""
    results = {}
    for name, bulk, currents, voltages in [
        ("nmos", "0", ["1u", "20u", "200u"], [0.4, 1.2]),
        ("npn", "", ["100u", "5m"], [0.5, 3]),
    ]:
        for current in currents:
            for voltage in voltages:
                circuit = f"i1 0 in {current}\nx1 in in 0 {bulk} {name}\n"
                circuit += f"x2 out in 0 {bulk} {name}\nv1 out 0 {voltage}"
                simulation = run(circuit, "op\nlet y = -i(v1)\necho result $&y $&v(in)")
                output, input_voltage = simulation.values[0]
                results[f"{name} {current}A, output at {voltage} V"] = output
                results[f"{name} {current}A, input voltage"] = input_voltage
    return results


def simulate_ring(run: Simulator) -> dict[str, float]:
    """The period of a five-stage ring oscillator, at temperatures between those of the data."""
    circuit = "vdd vdd 0 1.2\n.ic v(n0)=0\n"
    for stage in range(5):
        pins = f"n{(stage + 1) % 5} n{stage}"
        circuit += f"xn{stage} {pins} 0 0 nmos\nxp{stage} {pins} vdd vdd pmos\n"
        circuit += f"c{stage} n{stage} 0 5f\n"
    commands = "tran 2p 3n\nmeas tran t trig v(n1) val=0.6 rise=2 targ v(n1) val=0.6 rise=3\n"
    commands += "echo result $&t"
    return {
        f"period at {temperature} degC": run(f"{circuit}.temp {temperature}", commands).values[0, 0]
        for temperature in (-20, 27, 100)
    }


def simulate_amplifier(run: Simulator) -> dict[str, float]:
    """A 2 GHz bipolar amplifier's gain, noise figure, third-order intercept and compression."""
    circuit = """vcc vcc 0 2
        v1 a 0 dc 0 ac 1 sin(0 0 2g)
        v2 source a dc 0 sin(0 0 2.1g)
        rs source in 50
        ci in match 5p
        lb match b 2n
        vb bias 0 0.8
        lc bias b 30n
        x1 c b e npn
        le e 0 0.4n
        ld vcc c 5n
        co c out 3p
        rl out 0 50 noisy=0"""
    commands = """ac lin 1 2g 2g
        let y = db(2*out)
        echo result $&y
        noise v(out) v1 lin 1 2g 2g
        let y = 10*log10(1 + (inoise_spectrum^2/(4*1.380649e-23*50) - 300.15)/290)
        echo result $&y
        """
    for first, second, frequency in (0.01, 0.01, 2e9), (0.01, 0.01, 1.9e9), (0.15, 0, 2e9):
        commands += f"""alter @v1[sin] = [ 0 {first} 2g ]
            alter @v2[sin] = [ 0 {second} 2.1g ]
            tran 2p 30n 20n 2p
            linearize out
            let y = db(4*mean(out[0,4999] * exp(j(2*pi*{frequency}*time[0,4999]))) / {first})
            echo result $&y
            """
    gain, figure, tone, product, compressed = run(circuit, commands).values[:, 0]
    input_dbm = 10 * np.log10(0.01**2 / 0.4)
    return {
        "gain, dB": gain,
        "noise figure, dB": figure,
        "input IP3, dBm": input_dbm + (tone - product) / 2,
        "gain at -12.5 dBm, dB": compressed,
    }


CIRCUITS = {
    "gate": (simulate_gate, ["nmos", "pmos"]),
    "mirror": (simulate_mirrors, ["nmos", "npn"]),
    "ring": (simulate_ring, ["nmos", "pmos"]),
    "amplifier": (simulate_amplifier, ["npn"]),
}


def compare_circuit(directory: Path, name: str) -> None:
    function, transistor_names = CIRCUITS[name]
    includes = "\n".join(export_model(directory, each) for each in transistor_names)

    def measure(library: str) -> tuple[dict[str, float], list[Simulation]]:
        simulations: list[Simulation] = []

        def run(circuit: str, commands: str) -> Simulation:
            simulations.append(simulate(directory, library, circuit, commands))
            return simulations[-1]

        return function(run), simulations

    (expected, originals), (actual, modeled) = measure(ORIGINALS), measure(includes)
    print(f"\n| {name} | Original | Model | Difference |\n|---|---|---|---|")
    for key, value in expected.items():
        is_db = "dB" in key
        error = f"{actual[key] - value:+.2f} dB" if is_db else f"{actual[key] / value - 1:+.2%}"
        print(f"| {key} | {value:.4g} | {actual[key]:.4g} | {error} |")
    seconds = [f"{sum(each.seconds for each in runs):.2f}" for runs in (originals, modeled)]
    stepped = [str(sum(each.is_stepped for each in runs)) for runs in (originals, modeled)]
    print(f"| seconds | {' | '.join(seconds)} | |")
    print(f"| of {len(modeled)} runs, with stepping | {' | '.join(stepped)} | |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path)
    parser.add_argument("circuits", nargs="*", choices=list(CIRCUITS))
    arguments = parser.parse_args()
    arguments.directory.mkdir(parents=True, exist_ok=True)
    for circuit_name in arguments.circuits or CIRCUITS:
        compare_circuit(arguments.directory, circuit_name)
