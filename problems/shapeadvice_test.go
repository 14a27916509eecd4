package problems

import (
	"strings"
	"testing"
)

func TestAMistakenShapeIsNamed(t *testing.T) {
	const flat, round = "log_density = '-x^2'", "log_density = '-x^2 - y^2'"
	for _, c := range []struct{ top, keys, want string }{
		{"", flat, "No formula has y. With no domain.shape"},
		{"domain.shape = 'line'", round, `With domain.shape = "line", the only coordinate is x`},
		{"domain = {shape = 'interval', x = [0, 1], y = [0, 1]}", round, `did you mean shape = "rectangle"`},
		{"domain = {shape = 'line', x = [0, 1]}", flat, `did you mean shape = "interval"`},
		{"domain = {shape = 'plane', radius = 1}", round, `did you mean shape = "disc"`},
		{"probes = [[1]]", flat, "With no domain.shape"},
		{"shape = 'line'", flat, "under [domain]"},
	} {
		p, err := Parse("p.toml", []byte(posed("transport", "time.end = 0\n"+c.top, c.keys)), Options{})
		if err == nil {
			_, err = p.Solve(t.Context())
		}
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: %v", c.top, err)
		}
	}
}
