package table

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
)

// rows returns 40 rows of a format whose arguments are two irregular numbers, the first
// of them 0.5 and 0.25, the row's number from 1, and the half of the table that it is in.
func rows(format string) string {
	var text strings.Builder
	for k := range 40 {
		a, b := 0.5+math.Sin(float64(3*k)), 0.25+math.Sin(float64(5*k))
		words := strings.NewReplacer("A", fmt.Sprintf("%.4f", a), "B", fmt.Sprintf("%.4f", b), "K", fmt.Sprint(k+1), "H", fmt.Sprint(k/20+1), "T", fmt.Sprintf("%.3f", 0.002*float64(k)))
		text.WriteString(words.Replace(format) + "\n")
	}
	return text.String()
}

func irregular(n int) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = math.Sin(float64(i * i))
	}
	return values
}

func TestRoles(t *testing.T) {
	const first = "[0.5 0.25] "
	points, beside := npy("<f8", "2, 30, 2", append([]float64{0.5, 0.25}, irregular(118)...)...), npy("<f8", "2, 30", irregular(60)...)
	columns := func(names ...string) Request { return Request{Columns: names} }
	for name, c := range map[string]struct {
		data string
		q    Request
		want string
	}{
		"no header":          {rows("A,B"), Request{}, first + "Read file (40 rows): coordinates from column 1, column 2."},
		"by name":            {"id,Y,X\n" + rows("K,B,A"), Request{}, first + "Read file (40 rows): coordinates from X, Y; left out id."},
		"other names":        {"mu,tau\n" + rows("A,B"), Request{}, first},
		"one too many":       {"alpha,mu,tau\n" + rows("B,A,B"), Request{}, "(alpha, mu, tau) 3 could be coordinates: choose them with --columns"},
		"chosen":             {"alpha,mu,tau\n" + rows("B,A,B"), columns("mu", "3"), "coordinates from mu, tau; left out alpha."},
		"chosen in an array": {npy("<f8", "1, 3", 0.25, 9, 0.5), columns("3", "1"), first},
		"no such column":     {"mu,tau\n" + rows("A,B"), columns("mu", "sigma"), `no column or array "sigma": it holds mu, tau`},
		"chosen twice":       {"mu,tau\n" + rows("A,B"), columns("mu", "1"), "chosen twice"},
		"too few chosen":     {"mu,tau\n" + rows("A,B"), columns("mu"), "one for each of x, y"},
		"row names chosen":   {"mu\ttau\n" + rows("K\tA\tB"), columns("1", "2"), "names of its rows"},
		"a misplaced name":   {"y,z\n" + rows("A,B"), Request{}, "y would be taken for x"},
		"Stan":               {"lp__,divergent__,mu,tau\n-inf,1,nan,9\n9,1,9,9\n# Adaptation terminated\n" + rows("B,0,A,B"), Request{}, first + "Read file (40 rows): coordinates from mu, tau; left out lp__, divergent__; left out 2 rows of warm-up."},
		"R's posterior":      {`"","mu","tau",".log_weight",".chain",".iteration",".draw"` + "\n" + rows(`"K",A,B,A,H,K,K`), Request{}, "log-weights from .log_weight; chains from .chain; left out the row names, .iteration, .draw."},
		"Cobaya":             {"#  weight  minuslogpost  a  b\n" + rows("H B A B"), columns("a", "b"), "weights from weight; left out minuslogpost."},
		"PLUMED":             {"#! FIELDS time a b\n" + rows("T A B"), Request{}, first + "Read file (40 rows): coordinates from a, b; left out time."},
		"a bias":             {"#! FIELDS time x y metad.bias\n" + rows("T A B A"), Request{}, "metad.bias, which could change the verdict: use it with --weights metad.bias or --log-weights metad.bias, or leave it out with --columns x,y"},
		"a bias, named":      {"#! FIELDS time x y metad.bias\n" + rows("T A B A"), Request{LogWeights: "metad.bias"}, "log-weights from metad.bias"},
		"no weights":         {"x,y,w\n" + rows("A,B,A"), Request{Weights: "none"}, "coordinates from x, y; left out w."},
		"w as a coordinate":  {"v,w\n" + rows("A,B"), columns("v", "w"), first},
		"both weights":       {"x,y,weight,logw\n" + rows("A,B,K,A"), Request{}, "both weight and logw, and they differ"},
		"both alike":         {"x,y,weight,logw\n0.5,0.25,1,5\n1,1,0,-inf\n2,2,2.71828,6\n", Request{}, "weights from weight; left out logw."},
		"both flags":         {rows("A,B,K"), Request{Weights: "3", LogWeights: "3"}, "not both"},
		"a log of zero":      {"x,y,logw\n0.5,0.25,-inf\n1,1,0\n", Request{}, first},
		"an infinite log":    {"x,y,logw\n0.5,0.25,inf\n1,1,0\n", Request{}, "row 2, column 3 (logw)"},
		"unused NA":          {"x,y,extra,note\n0.5,0.25,3,1\n" + rows("A,B,NA,word"), Request{}, "left out extra, note."},
		"used NA":            {"x,y\n1,2\n3,NA\n", Request{}, "row 3, column 2 (y)"},
		"used text":          {"x,y,z\n1,a,2\n3,b,4\n", Request{}, "row 2, column 2 (y)"},
		"a constant":         {"x,y,seed\n" + rows("A,B,7"), Request{}, "left out seed."},
		"a counter":          {rows("K A"), Request{}, "column 1 only counts the rows, but would be taken for x"},
		"a clock":            {"@TYPE xy\n" + rows("T A"), Request{}, "only counts the rows"},
		"a counter, meant":   {rows("K A"), columns("1", "2"), "[1 0.5]"},
		"a counter beside":   {rows("T A B"), Request{}, "as in --columns 2,3"},
		"another time":       {"x,y,ts\n" + rows("A,B,H"), Request{Weights: "none"}, "ts, which could change the verdict: use it with --times ts"},
		"that time, named":   {"x,y,ts\n" + rows("A,B,H"), Request{Times: "ts"}, "time from ts."},
		"two times":          {"x,y,t,time\n" + rows("A,B,H,H"), Request{}, "say which is the time with --times"},
		"a complex column":   {"z,weight\n0.5+0.25i,1\n2,3\n", Request{}, first + "Read file (2 rows): coordinates from the real part of z, the imaginary part of z; weights from weight."},
		"transposed":         {"1 2 3\n4 5 6\n", Request{}, "transpose it"},
		"one point":          {npy("<f8", "2,", 0.5, 0.25), Request{}, first},
		"complex systems":    {npy("<c16", "F2, 2", 0.5+0.25i, 3+7i, 2+6i, 4+8i), Request{}, first + "Read file (2 × 2)"},
		"a pickle beside":    {npz("note", npy("|O", "", uint8(0)), "samples", points, "seed", npy("<i8", "", int64(7))), Request{}, "coordinates from samples[…, 0], samples[…, 1]; left out note, seed."},
		"an array beside":    {npz("samples", points, "logwt", beside), Request{}, "--log-weights logwt, or leave it out with --weights none"},
		"columns of that":    {npz("samples", points, "logwt", beside), columns("1", "2"), "logwt, which could change"},
		"that, named":        {npz("samples", points, "logwt", beside), Request{LogWeights: "logwt"}, "log-weights from logwt."},
		"times beside":       {npz("samples", points, "ts", npy("<f8", "2,", 0.3, 0.4)), Request{}, "--times ts, or leave it out with --times none"},
		"one time beside":    {npz("samples", points, "now", npy("<f8", "", 1.0)), Request{}, "--times now"},
		"unnamed points":     {npz("theta", points, "w", beside), Request{}, "weights from w."},
		"two arrays":         {npz("chain", points, "log_prob", beside), Request{}, "holds the arrays chain, log_prob"},
		"one of them":        {npz("chain", points, "log_prob", beside), Request{Columns: []string{"chain"}, Weights: "none"}, first},
		"an array each":      {npz("mu", beside, "tau", beside, "sigma", beside), columns("mu", "tau"), "(2 × 30): coordinates from mu, tau; left out sigma."},
	} {
		f, err := Parse("file", []byte(c.data))
		var p *Points
		if err == nil {
			c.q.Coordinates, c.q.Use, c.q.IsFrame = []string{"x", "y"}, Samples, func(t float64) bool { return t == 1 || t == 2 }
			p, err = f.Points(c.q)
		}
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint([]float64{p.X[0][0], p.X[1][0]}, " ", p.Reading)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestPlacesMayBeEvenAndHaveOtherColumns(t *testing.T) {
	for data, refused := range map[string]bool{rows("T A"): false, rows("K T"): false, rows("K 0"): false, "x,y,f\n" + rows("A,B,A"): false, rows("K A"): true} {
		f, _ := Parse("file", []byte(data))
		if _, err := f.Points(Request{Coordinates: []string{"x", "y"}}); (err != nil) != refused {
			t.Errorf("%.20q: got %v", data, err)
		}
	}
}

// gridRows returns a row for each point of a grid, shuffled, with the value 100 i + j.
func gridRows(format string, xs, ys []float64) (rows []string) {
	for i, x := range xs {
		for j, y := range ys {
			rows = append(rows, fmt.Sprintf(format, x, y, 100*i+j))
		}
	}
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	return rows
}

func TestARowForEachGridPoint(t *testing.T) {
	xs, ys := []float64{-math.Pi, -math.Pi / 3, math.Pi / 3, math.Pi}, []float64{0, 0.1, 0.2, 0.1 + 0.2, 0.4}
	whole := gridRows("%.2[1]f NA %[2]v %[3]d\n", xs, ys)
	for want, rows := range map[string][]string{
		"[{-3.14 3.14 4} {0 0.4 5}] [0 1 2 3 4 100 101 102 103 104 200 ": whole,
		"[{-3.14 3.14 4} {0 0.4 5}] [0 1 2 3 4 100 ":                     append(whole[:20:20], "-3.14 NA 0.3 3\n"),
		"has no row":       whole[1:],
		"two values":       append(whole[:20:20], "-3.14 NA 0 7\n"),
		"of an even grid":  gridRows("%[1]v NA %[2]v %[3]d\n", []float64{0, 1, 2.2, 3}, ys),
		"(F): \"inf\" is":  append(whole[1:20:20], "3.14 NA 0 inf\n"),
		"scattered points": {"0 0 0 0\n1 0 1 0\n2 0 2 0\n3 0 3 0\n"},
	} {
		f, _ := Parse("file", []byte("a note b F\n"+strings.Join(rows, "")))
		axes, values, _, err := f.Grid([]string{"a", "3", "F"})
		if got := fmt.Sprint(axes, values, err); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	var block string
	for _, time := range []string{" 0\n", " 1\n", " 2\n"} {
		block += strings.ReplaceAll(strings.Join(whole, ""), "\n", time)
	}
	for data, want := range map[string]string{
		block:                                 "[1 3 5]",
		strings.Join(whole, ""):               "[1 3]",
		strings.Join(whole[2:], ""):           "[1 3]",
		"s F slope error\n" + rows("T A B A"): "[s]",
		rows("T A B A"):                       "[]",
		strings.Repeat("0 1 1 0\n1 0 2 2\n2 2 0 1\n", 4): "[]",
	} {
		if f, _ := Parse("file", []byte(data)); fmt.Sprint(f.GridColumns()) != want {
			t.Errorf("%.30q: the coordinates seem to be %v", data, f.GridColumns())
		}
	}
}
