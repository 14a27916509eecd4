package problems

import (
	"math"
	"testing"

	"github.com/fempde/fempde/pde"
)

const (
	twoMoments = "0, 0, 1.2\n0.5, 0.3, 1.4\n1, 0.5, 1.5"
	twoShares  = "0, 0.5, 0.2\n0.5, 0.55, 0.3\n1, 0.6, 0.35"
	gaussians  = "basis = ['x', 'x^2']; "
	anyPath    = "mu = 1e-4; gamma = 1e-5; "
)

func fit(keys string) string {
	return posed("inverse", "tolerance = 1e-4\ndomain = {shape = 'interval', x = [-7, 7]}\nobservables.second = 'x^2'", "data = 'data'; lambda = 0.01; offset = '-x^2/2'; "+keys)
}

func fitted(t *testing.T, keys, data string) *pde.Report {
	t.Helper()
	report, err := solveBeside(t, fit(keys), data)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func TestAChannelIsItsClosedForm(t *testing.T) {
	if testing.Short() {
		t.Skip()
	}
	const steps, moments = "features = ['x > 0', 'x > 1']; ", "features = ['x', 'x^2']; "
	for _, c := range []struct{ data, channel, closed string }{
		{twoShares, steps + "channel = ['x + 0.3*n1']", steps + "blur = 0.3"},
		{twoShares, steps + "channel = ['x + 0.3*n2']", steps + "blur = 0.3"},
		{twoMoments, moments + "channel = ['x + 0.18*n1 + 0.24*n2']", "features = ['x', 'x^2 + 0.09']"},
		{twoMoments, moments + "channel = ['x*exp(0.2*n1)']", "features = ['x*exp(0.02)', 'x^2*exp(0.08)']"},
		{twoShares, steps + "channel = ['x*exp(0.2*n1)']", "features = ['x > 0', '(x > 0)*(1 + erf(log(abs(x))/sqrt(0.08)))/2']"},
	} {
		got, want := fitted(t, gaussians+c.channel, c.data), fitted(t, gaussians+c.closed, c.data).Frames[2]
		for _, path := range []string{"coefficients.0", "coefficients.1", "fitted.1", "visibility.0"} {
			checkNumber(t, got, path, want.Value(path), 1e-5)
		}
	}
}

func TestVisibility(t *testing.T) {
	if testing.Short() {
		t.Skip()
	}
	// Without a basis, that of x and x² has the trace 1 + 4E[x²].
	free := fitted(t, anyPath+"features = ['x', 'x^2']", twoMoments)
	last := free.Frames[2]
	checkNumber(t, free, "visibility.0", 1+4*last.Value("observables.second")-last.Value("visibility.1"), 1e-3)
	if fitted(t, anyPath+"features = ['x > 0', 'x > 1']", twoShares).Frames[0].Value("visibility.0") >= 0 {
		t.Error("features that jump have a visibility")
	}

	// Under the standard normal, E[cos² x] bounds what any basis sees of sin x, and a rich one gets there.
	whole, before := (1+math.Exp(-2))/2, 0.0
	for _, basis := range []string{"'x'", "'x', 'x^3'", "'x', 'sin(x/2)', 'sin(x*0.9)', 'sin(x*1.3)'"} {
		seen := fitted(t, "mu = 1e-9; features = ['sin(x)']; basis = ["+basis+"]", "0, 0\n1, 0").Frames[0].Value("visibility.0")
		if !(seen > before && seen < whole+1e-4) {
			t.Errorf("the basis %s sees %g, after %g and of %g", basis, seen, before, whole)
		}
		before = seen
	}
	if !(whole-before < 1e-3) {
		t.Errorf("a rich basis sees %g of %g", before, whole)
	}
}

func TestBadChannels(t *testing.T) {
	for keys, cause := range map[string]string{
		"channel = ['x + n1']; blur = 0.1": "takes the place of blur",
		"channel = ['x + n1', 'x']":        "one formula for each coordinate",
		"channel = ['log(x + n1)']":        "undefined",
		"channel = ['x + n3']":             "n3",
	} {
		_, err := solveBeside(t, fit(gaussians+"features = ['x', 'x^2']; "+keys), twoMoments)
		checkRefusal(t, err, cause)
	}
}
