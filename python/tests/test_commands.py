import os
import re
import shutil
import signal
import subprocess
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import sympy

import fempde

LINE = {"shape": "line"}


def ornstein_uhlenbeck(**keys):
    diffusion = {"potential": "x^2/2", "log_initial": "-(x - 1)^2/2"}
    top = {"equation": "fokker-planck", "domain": LINE, "time": {"end": 2}, "observables": {"mean": "x"}}
    return {**top, "fokker-planck": diffusion, **keys}


def still(log_density, **keys):
    return {"equation": "transport", "time.end": 0, "transport": {"log_density": log_density}, **keys}


def test_values_errors_and_fields():
    s = fempde.solve(ornstein_uhlenbeck(probes=np.array([[0.0], [1.0]])))
    assert np.all(np.abs(s.value("kl") - np.exp(-2 * s.time) / 2) <= s.error("kl") + 1e-12)
    assert s.value("observables.mean") == pytest.approx(np.exp(-s.time), abs=1e-4)
    assert s.value("probes.density").shape == (11, 2)
    assert np.isnan(s.error("mass")).all()
    x = np.arange(-2, 3)
    assert s.evaluate(x, time=1.0)["score"].ravel() == pytest.approx(np.exp(-1) - x, abs=2e-3)
    assert s.fields["weights"] @ s.fields["density"][-1] == pytest.approx(1, abs=1e-3)
    with pytest.raises(KeyError, match=r"observables\.mean"):
        s.value("mean")


def test_files_built_ins_and_folders():
    Path("gas.toml").write_text(subprocess.check_output([shutil.which("fempde"), "init", "gas-shift"], text=True))
    fempde.solve(Path("gas.toml"), set={"coulomb.constraint.0.equals": np.float32(0.5)}, output="kept")
    s = fempde.open("kept")
    assert s.value("excess_energy") == pytest.approx(0.25, abs=1e-4)
    assert isinstance(s.error("energy"), float)
    assert "excess_energy" in str(s)
    assert "data:image/png" in s._repr_html_()
    fempde.solve("gas-shift").save("copy")
    assert fempde.open("copy").value("multipliers.0") == pytest.approx(2, abs=1e-3)
    with pytest.raises(fempde.InputError, match="nowhere"):
        fempde.open("nowhere")


def test_text_stays_text():
    name = '<b>"a\\b.c\n😀'
    s = fempde.solve(still("-x^2/2", domain=LINE, observables={name: "x^2"}))
    assert s.value("observables." + name) == pytest.approx([1], abs=1e-4)
    assert "<b>" not in s._repr_html_()


def test_sympy():
    x, y = sympy.symbols("x y")
    f = sympy.Piecewise((sympy.Rational(1, 2), (x > 0) & (y > 0)), (sympy.E * sympy.Abs(x) ** 2, y < 0), (0, True))
    s = fempde.solve(still(-(x**2 + y**2) / 2, observables={"f": f}, probes=[(sympy.pi / 4, sympy.Integer(0))]))
    assert s.value("observables.f") == pytest.approx([1 / 8 + np.e / 2], abs=2e-4)


def test_arrays_stand_for_files():
    x = np.linspace(-8, 8, 33)
    parameters = {
        "prior": {"grid": -(x**2) / 2, "x": (-8, 8)},
        "data": {"sum": "-(v - x)^2/2", "over": {"v": [1.0, 2.0, 3.0]}},
        "more": {"sum": "-(w - x)^2/2", "over": np.array([[4.0]]), "columns": ["w"]},
    }
    domain = {"shape": "interval", "x": (-8, 8)}
    s = fempde.solve(still("prior + data + more", domain=domain, parameters=parameters, observables={"mean": "x"}))
    assert s.value("observables.mean") == pytest.approx([2], abs=1e-3)
    fit = fempde.solve("moments", set={"inverse.data": np.array([[0, 0.5, 1.25], [1, 0.5, 1.25]])})
    assert fit.value("fitted.0") == pytest.approx([0.5, 0.5], abs=1e-3)


class Tensor:
    """As much of a PyTorch tensor as needs its gradient dropped."""

    dtype = "torch.float32"

    def __init__(self, array):
        self.detach = self.cpu = lambda: self
        self.numpy = lambda: array


def test_samples_of_any_kind(capsys):
    s = fempde.solve(still("-((x - 1)^2 + y^2)/2"))
    z = np.random.default_rng(0).normal(size=(4, 500, 2))
    x = z + np.array([1, 0])
    assert fempde.validate(s, Tensor(x[0].astype("f4"))).consistent
    assert fempde.validate(s, [x[0], x[1, :300]], chain=True).document["lengths"] == [500, 300]
    assert fempde.validate(s, z[0], log_weights=z[0, :, 0]).consistent
    assert fempde.validate(s, fempde.sample(s, n=500, seed=1)).consistent
    trace = SimpleNamespace(posterior={"mu": x[..., 0], "theta": x[..., ::-1]})
    assert fempde.validate(s, trace, columns=["mu", "theta[0]"]).consistent
    assert capsys.readouterr().out == ""
    assert not fempde.validate(s, z[0]).consistent
    assert "NOT consistent" in capsys.readouterr().out
    with pytest.raises(fempde.InputError, match="mu, theta"):
        fempde.validate(s, trace, columns=["mu", "tau"])


def test_study():
    problem = still(
        "2*pi^2*t*cos(pi*x)", domain={"shape": "interval", "x": [0, 1]}, exact={"velocity": ["-2*pi*sin(pi*x)"]}
    )
    found = fempde.study(problem, vary={"mesh.cells": np.array([8, 16, 32])}, set={"mesh.degree": 2})
    assert found.orders["frames.0.exact_errors.velocity"] == pytest.approx([2, 2], abs=0.05)


def test_failures():
    with pytest.raises(fempde.InputError, match=r"^fokker-planck\.potential: .*\bz\b"):
        fempde.solve(ornstein_uhlenbeck(), set={"fokker-planck.potential": "z^2"})
    with pytest.raises(fempde.InputError, match=r"fempde\.Function"):
        fempde.solve(still(lambda x, y: x))
    gas = {
        "equation": "coulomb",
        "domain": LINE,
        "coulomb": {"potential": "log(1 + x^2)"},
        "observables": {"mean": "x"},
    }
    with pytest.raises(fempde.ToleranceError, match=r"observables\.mean") as missed:
        fempde.solve(gas)
    assert not missed.value.result.converged
    assert missed.value.result.value("energy") == pytest.approx(np.log(2), abs=1e-4)
    del missed


@pytest.mark.skipif(os.name == "nt", reason="it sends a signal")
def test_an_interrupt_stops_the_program(capsys):
    threading.Timer(1.8, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        fempde.sample("gas-shift", n=2000, steps=10**8)
    assert re.search(r"\d+% \[1s\]", capsys.readouterr().err)
    with pytest.raises(ChildProcessError):
        os.waitpid(-1, os.WNOHANG)


def test_the_tutorial(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/tutorial.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    Path("well.toml").write_text(re.findall(r"```toml\n(.*?)```", page, re.DOTALL)[0], encoding="utf-8")
    names = {}
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert not fempde.validate(names["cold"], names["particles"]).consistent


def test_the_manual():
    page = (Path(__file__).parents[2] / "docs/python.md").read_text(encoding="utf-8")
    names = {}
    svgd, velocity, posterior = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec(svgd + velocity, names)
    z, w = np.polynomial.hermite_e.hermegauss(80)
    assert names["s"].value("flow_matching_loss") == pytest.approx(0.005 * w @ np.tanh(z) ** 2 / w.sum(), rel=1e-3)
    exec(posterior, names)
    x, y = np.meshgrid(*[np.linspace(-1.7, 1.7, 200)] * 2)
    weight = np.exp(names["log_likelihood"](x, y) - (x**2 + y**2) / 0.18)
    assert names["s"].value("observables.rate")[-1] == pytest.approx(np.average(np.exp(x), weights=weight), rel=1e-4)
    names.clear()
