package flow

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// nested is a family of triangulations, each the uniform refinement of the last.
type nested struct {
	mutex  sync.Mutex
	levels []*Network
	most   int // the limit on a level's nodes
}

func (n *nested) network(k int) (*Network, float64, error) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	for len(n.levels) <= k {
		last := n.levels[len(n.levels)-1]
		if 4*len(last.Volume) > n.most {
			return nil, 0, tooLarge(n.most)
		}
		m, err := last.triangles.RefineDelaunay(nil)
		if err != nil {
			return nil, 0, pde.ShapeError(err)
		}
		n.levels = append(n.levels, newTriangulated(m))
	}
	return n.levels[k], math.Ldexp(1, -k), nil
}

const (
	// edgeLengths is the most of the solution's lengths that an edge of level 0 spans.
	edgeLengths = 0.6
	// maxBaseCells bounds the local refinement of level 0.
	maxBaseCells = 20_000
)

// planTriangles refines level 0 where the start, the corners and trial runs ask.
func (s *solver) planTriangles(ctx context.Context) error {
	m, err := s.firstTriangles()
	for trial := 0; err == nil; trial++ {
		net := newTriangulated(m)
		lengths := net.NewEdgewise()
		s.family = &nested{levels: []*Network{net}, most: s.mostNodes()}
		err = s.trial(ctx, net, func(s snapshot) {
			if s.shapesMesh() {
				densities := s.densities()
				s.peclet(lengths, densities[0])
				for _, density := range densities {
					net.steepness(lengths, density)
				}
			}
		})
		if err != nil || s.Mesh.Fixed() || trial == maxTrials/3 {
			break
		}
		coarse := m
		if m, err = refineWhere(m, func(c int) bool {
			return slices.ContainsFunc(coarse.Edges().OfCell[3*c:3*c+3], func(e int32) bool { return lengths[e] > edgeLengths })
		}); m == coarse {
			break
		}
	}
	if err == nil && s.Mesh.Fixed() {
		if m, err = s.fixedMesh(s.Domain.Shape); err == nil {
			m, err = m.Delaunay()
		}
		if err == nil {
			s.family = &nested{levels: []*Network{newTriangulated(m)}}
		}
	}
	return pde.ShapeError(err)
}

// refineWhere bisects the cells that are too coarse. It returns m if there are
// none, or if m is large already.
func refineWhere(m *mesh.Mesh, tooCoarse func(c int) bool) (*mesh.Mesh, error) {
	marked := make([]bool, m.NumCells())
	for c := range marked {
		marked[c] = tooCoarse(c)
	}
	if m.NumCells() > maxBaseCells || !slices.Contains(marked, true) {
		return m, nil
	}
	return m.RefineDelaunay(marked)
}

func (s *solver) firstTriangles() (*mesh.Mesh, error) {
	size := math.Sqrt(s.ground.Root.Statistics().Area) / 5
	m, err := s.Domain.Shape.Triangulate(size)
	if err == nil {
		m, err = m.Delaunay()
	}
	if err != nil {
		return nil, err
	}
	// At a corner of angle ω > π, cells of size h leave an error of h^(2π/ω).
	cornerSize := map[int32]float64{}
	for _, corner := range m.Corners() {
		if corner.Angle > 1.2*math.Pi {
			cornerSize[corner.Vertex] = size * math.Pow(min(1, 300*s.Target()), corner.Angle/(2*math.Pi))
		}
	}
	for coarse := (*mesh.Mesh)(nil); m != coarse && err == nil; {
		coarse = m
		m, err = refineWhere(m, func(c int) bool { return coarse.Diameter(c) > s.sizeFor(coarse, c, cornerSize, size) })
	}
	return m, err
}

// sizeFor returns the longest edge that cell c may have on level 0.
func (s *solver) sizeFor(m *mesh.Mesh, c int, cornerSize map[int32]float64, size float64) float64 {
	allowed, centre := math.Inf(1), m.Centroid(c)
	for _, v := range m.Cell(c) {
		if h, ok := cornerSize[v]; ok {
			allowed = min(allowed, h)
		}
	}
	for _, mode := range s.start.modes[:min(len(s.start.modes), 32)] {
		allowed = min(allowed, max(mode.Width, 1e-6*size)+0.5*math.Hypot(centre[0]-mode.At[0], centre[1]-mode.At[1]))
	}
	return allowed
}
