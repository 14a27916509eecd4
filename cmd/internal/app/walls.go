package app

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/fempde/fempde/cmd/internal/plots"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/fokkerplanck"
	"github.com/fempde/fempde/problems"
)

// farEnd stands for an infinite end.
const farEnd = 1e15

func exitsOf(p *problems.Problem) []fokkerplanck.Exit {
	if diffusion, ok := problems.As[fokkerplanck.Problem](p); ok {
		return diffusion.Exits
	}
	return nil
}

// describeWalls returns the line that names the condition on each wall. The whole space has none, unless it has exits.
func describeWalls(p *problems.Problem) (lines []string) {
	domain, exits := p.Domain(), exitsOf(p)
	if domain.Shape == nil && exits == nil {
		return nil
	}
	m := plots.Ground(domain, mesh.Box{Min: [2]float64{-farEnd, -farEnd}, Max: [2]float64{farEnd, farEnd}})
	if m == nil {
		return nil
	}
	places, sides := map[string][]string{}, m.Sides()
	for _, side := range sides {
		place, infinite := placeOf(p, m, side)
		x := pde.NewPoints(m.Dim, 1)
		if exits != nil {
			x = beside(m, side, len(sides))
		}
		for _, condition := range conditions(p, side, x, infinite) {
			places[condition] = append(places[condition], place)
		}
	}
	for _, exit := range exits {
		if places[exitCondition(exit)] == nil {
			places[exitCondition(exit)] = []string{"inside"}
		}
	}
	parts := slices.Sorted(maps.Keys(places))
	for i, condition := range parts {
		if at := strings.Join(slices.Compact(slices.Sorted(slices.Values(places[condition]))), ", "); at != "" && len(parts) > 1 {
			parts[i] += " (" + at + ")"
		}
	}
	return []string{"Walls: " + strings.Join(parts, "; ") + "."}
}

func exitCondition(exit fokkerplanck.Exit) string { return "exit " + exit.Name }

// placeOf names a side of a box, and tells whether it stands for an infinite end. Any other side has no name.
func placeOf(p *problems.Problem, m *mesh.Mesh, side mesh.Side) (place string, infinite bool) {
	domain := p.Domain()
	if !domain.IsBox() {
		return "", false
	}
	_, normal := m.Along(side, 0)
	axis := slices.IndexFunc(normal[:], func(component float64) bool { return component != 0 })
	if side.Seam {
		return p.Coordinates[axis], false
	}
	end := domain.Box().Max[axis]
	if normal[axis] < 0 {
		end = domain.Box().Min[axis]
	}
	return fmt.Sprintf("%s = %s", p.Coordinates[axis], strings.ToLower(strings.TrimPrefix(fmt.Sprintf("%.6g", end), "+"))), math.IsInf(end, 0)
}

// conditions returns those that hold at the points of a side. An exit that reaches to infinity is no wall there.
func conditions(p *problems.Problem, side mesh.Side, x pde.Points, infinite bool) (found []string) {
	if side.Seam {
		return []string{"periodic"}
	}
	absorbed, values := make([]bool, x.Len()), make([]float64, x.Len())
	for _, exit := range exitsOf(p) {
		exit.Set(values, x, p.Settings().Time.Start)
		for i, value := range values {
			absorbed[i] = absorbed[i] || value > 0
		}
		if slices.Max(values) > 0 && !infinite {
			found = append(found, exitCondition(exit))
		}
	}
	switch gas := p.Equation == "coulomb"; {
	case !slices.Contains(absorbed, false):
		return found
	case gas && infinite:
		return []string{"open at an infinite end"}
	case gas:
		return []string{"hard wall"}
	case infinite:
		return []string{"cut at an infinite end"}
	}
	return append(found, "reflecting")
}

// beside returns points just beyond one of so many sides. Toward an infinite end they lie ever wider apart.
func beside(m *mesh.Mesh, side mesh.Side, sides int) pde.Points {
	const inAll, beyond = 1 << 14, 1e-9
	x := pde.NewPoints(m.Dim, 1+inAll/sides)
	from, to := m.Point(side.From), m.Point(side.To)
	for i := range x.Len() {
		share := (float64(i) + 0.5) / float64(x.Len())
		at, normal := m.Along(side, share)
		for k := range x {
			if max(math.Abs(from[k]), math.Abs(to[k])) == farEnd {
				at[k] = math.Sinh((1-share)*math.Asinh(from[k]) + share*math.Asinh(to[k]))
			}
			x[k][i] = at[k] + beyond*max(math.Abs(at[k]), min(1, m.Diameter(side.Cell)))*normal[k]/math.Hypot(normal[0], normal[1])
		}
	}
	return x
}
