import math

import numpy as np
import pytest

import fempde

BOX = {"x": (-5, 5), "y": (-5, 5)}


def relaxing(potential, **keys):
    top = {
        "equation": "fokker-planck",
        "time": {"end": 1},
        "observables": {"xx": "x^2"},
        "parameters": {"V": potential},
    }
    return {**top, "fokker-planck": {"potential": "V", "initial": "exp(-x^2 - y^2)"}, **keys}


def still(f, observable="x^2", **keys):
    top = {"equation": "transport", "domain": {"shape": "line"}, "time": {"end": 0}}
    return {**top, "transport": {"log_density": f}, "observables": {"f": observable}, **keys}


def test_it_agrees_with_the_formula_in_few_calls():
    calls = []

    def potential(x, y):
        calls.append(np.size(x))
        return (x**2 - 1) ** 2 / 4 + y**2 + np.sin(2 * x + y) / 2

    f = fempde.Function(potential, **BOX)
    got, want = fempde.solve(relaxing(f)), fempde.solve(relaxing("(x^2 - 1)^2/4 + y^2 + sin(2*x + y)/2"))
    for path in "kl", "observables.xx":
        assert np.all(np.abs(got.value(path) - want.value(path)) <= got.error(path) + want.error(path))
    assert len(calls) < 10
    assert sum(calls) < 20_000
    assert "reflecting" not in str(got)

    got.save("kept")
    assert fempde.open("kept").evaluate([[0.5, 0.5]])["density"] == pytest.approx(
        want.evaluate([[0.5, 0.5]])["density"], abs=1e-4
    )


@pytest.mark.parametrize(
    "f",
    [
        lambda x: -math.pow(x, 2) / 2,
        lambda x: -np.sum(np.square(x)) / 2,
        lambda x: -x * np.max(x) / 2,
        lambda x: -(x[:, None] ** 2) / 2,
    ],
)
def test_it_is_called_as_it_likes(f):
    assert fempde.solve(still(fempde.Function(f, x=(-7, 7)))).value("observables.f") == pytest.approx([1], abs=1e-4)


def test_the_error_of_a_rough_table_is_counted():
    laplace = fempde.Function(lambda x: -np.abs(x - 0.3), x=(-25, 25))
    with pytest.raises(fempde.ToleranceError, match="tables") as missed:
        fempde.solve(still(laplace, tolerance=1e-6))
    s = missed.value.result
    assert 1e-6 < abs(s.value("observables.f")[0] - 2.09) <= s.error("observables.f")[0] < 0.01
    del missed, s
    assert fempde.solve(still(laplace, tolerance=1e-2)).value("observables.f") == pytest.approx([2.09], rel=1e-2)


def test_its_box_is_no_wall():
    normal = fempde.Function(lambda x: -(x**2) / 2, x=(-5, 5))
    s = fempde.solve(still(normal))
    assert abs(s.value("observables.f")[0] - 1) <= s.error("observables.f")[0]
    for problem in still(normal, "x^8"), still(fempde.Function(normal.f, x=(-7, 2))):
        with pytest.raises(fempde.InputError, match="widen the box"):
            fempde.solve(problem)
    walled = fempde.solve(
        still(fempde.Function(normal.f, x=(0, 7)), "x", domain={"shape": "interval", "x": [0, np.inf]})
    )
    assert walled.value("observables.f") == pytest.approx([math.sqrt(2 / math.pi)], abs=1e-4)


@pytest.mark.parametrize(
    ("equation", "key", "path"),
    [
        (
            {"svgd": {"log_initial": "-(x + 1)^2", "kernel": "rbf", "bandwidth": 1}, "domain.shape": "line"},
            "potential",
            "kl",
        ),
        ({"projected-langevin": {"marginals": ["0", "y^2/2"], "cost": "-x*y", "epsilon": 1}}, "marginals.0", "cost"),
    ],
)
def test_it_serves_equations_that_have_no_walls(equation, key, path):
    name = next(iter(equation))
    problem = {"equation": name, "time.end": 1, **equation}
    got = fempde.solve(problem, set={f"{name}.{key}": fempde.Function(np.cosh, x=(-6, 6))})
    want = fempde.solve(problem, set={f"{name}.{key}": "cosh(x)"})
    assert np.all(np.abs(got.value(path) - want.value(path)) <= got.error(path) + want.error(path))


def test_a_fault_comes_with_its_point():
    with pytest.raises(fempde.InputError, match=r"ValueError at x = -0\.\d+") as raised:
        fempde.solve(still(fempde.Function(math.log, x=(-1, 2))))
    assert isinstance(raised.value.__cause__, ValueError)
    with pytest.raises(fempde.InputError, match=r"is nan at x = 5, y = -0\.\d+"):
        fempde.solve(relaxing(fempde.Function(lambda x, y: np.where(y < 0, np.nan, x), **BOX)))
    with pytest.raises(fempde.InputError, match="lower first"):
        fempde.Function(abs, x=(1, -1))
