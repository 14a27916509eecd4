package problems

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/fempde/fempde/internal/spelling"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/mesh/gmsh"
	"github.com/fempde/fempde/pde"
)

// Limits on what one problem may report.
const (
	maxFrames      = 10_000
	maxProbes      = 10_000
	maxObservables = 1_000
	maxDirections  = 100
	maxConstraints = 100
	maxExits       = 32
	// maxReadings bounds frames × (probes + observables).
	maxReadings = 1_000_000
)

// domain reads [domain], and names the coordinates after its dimension.
func (r *reader) domain() pde.Domain {
	table := r.root.get("domain")
	domain := pde.Plane()
	if table.given() {
		domain = table.region("plane", "line", "interval", "rectangle", "disc", "polygon", "file")
	}
	if r.coordinates = []string{"x", "y"}[:domain.Dim]; r.cutBox(domain) != domain.Box() && !r.wallFree() {
		r.posed = domain
		return domain.Part(r.cutBox(domain))
	}
	return domain
}

// region reads a table that describes one of the named shapes.
func (v value) region(shapes ...string) pde.Domain {
	keys := []string{"x", "y", "center", "radius", "vertices", "holes", "file", "periodic"}
	name := v.table(append(keys, "shape")...).get("shape")
	if !name.given() && (!v.isTable() || len(v.node.children) > 0) {
		name.refuse("this key is missing: %s", spelling.Suggest("", shapes))
	}
	domain := pde.Plane()
	word := name.word(shapes...)
	v.checkShapeKeys(word, shapes)
	switch word {
	case "plane":
	case "line":
		domain = pde.Line()
	default:
		if shape := v.shape(word); v.r.err == nil {
			domain = pde.Within(shape)
		}
	}
	if v.key == "domain" && word != "file" {
		domain.Periodic = v.periodicAxes(word, domain.Dim)
	}
	// A setting that changes the shape sets the old shape's keys aside.
	for _, key := range keys {
		if entry := v.get(key); entry.given() && !entry.node.read && name.given() && name.node.overridden {
			v.dropUnlessOverridden(key)
		}
	}
	return domain
}

// checkedShape is a shape that can tell what is wrong with it.
type checkedShape interface {
	mesh.Shape
	Validate() error
}

func (v value) shape(name string) mesh.Shape {
	var shape checkedShape
	switch name {
	case "interval":
		x := v.get("x").ends()
		shape = mesh.Interval{Min: x[0], Max: x[1]}
	case "rectangle":
		x, y := v.get("x").ends(), v.get("y").ends()
		shape = mesh.Rectangle{Min: [2]float64{x[0], y[0]}, Max: [2]float64{x[1], y[1]}}
	case "disc":
		disc := mesh.Disc{Radius: v.get("radius").positive()}
		if center := v.get("center"); center.given() {
			disc.Center = [2]float64(center.tuple(2))
		}
		shape = disc
	case "polygon":
		polygon := mesh.Polygon{Vertices: v.get("vertices").ring()}
		for _, hole := range v.get("holes").items() {
			polygon.Holes = append(polygon.Holes, hole.ring())
		}
		shape = polygon
	case "file":
		return v.meshFile()
	}
	if v.r.err != nil || v.key == "domain" && !(pde.Domain{Shape: shape}).Bounded() {
		return shape
	}
	var fault *mesh.GeometryError
	if err := shape.Validate(); errors.As(err, &fault) && v.get(fault.Field).given() {
		v.get(fault.Field).refuse("%s", fault.Reason)
	} else if err != nil {
		v.refuse("%v", err)
	}
	return shape
}

// ends returns those of an axis. Either may be infinite, as TOML's inf or as text.
func (v value) ends() []float64 {
	items := v.items()
	if len(items) != 2 {
		return v.tuple(2)
	}
	ends := make([]float64, 2)
	for i, item := range items {
		if end, err := strconv.ParseFloat(strings.TrimSpace(item.node.text), 64); err == nil && math.IsInf(end, 0) {
			ends[i], item.node.read = end, true
		} else {
			ends[i] = item.number()
		}
	}
	return ends
}

func (v value) ring() [][2]float64 {
	v.expect("a list of points, such as [[0, 0], [1, 0], [0, 1]]", listKind)
	var ring [][2]float64
	for _, vertex := range v.items() {
		ring = append(ring, [2]float64(vertex.tuple(2)))
	}
	return ring
}

// meshFile reads the mesh that the table v names.
func (v value) meshFile() *mesh.Mesh {
	name, data := v.get("file").file()
	if v.r.err != nil {
		return nil
	}
	file, err := gmsh.Decode(bytes.NewReader(data))
	switch {
	case err != nil:
		v.get("file").refuse("%s: %v", name, err)
		return nil
	case v.key == "domain":
		return v.joined(name, file)
	}
	return file.Mesh
}

// dynamics reads the shared keys of an equation that takes [steady] in place of [time].
func (r *reader) dynamics(domain pde.Domain) pde.Settings {
	table := r.root.get("steady")
	if !table.given() {
		return r.settings(domain, r.time())
	}
	if r.root.get("time").given() {
		table.refuse("it takes the place of [time]: remove one of them")
	}
	s := r.settings(domain, pde.Time{})
	s.Steady = &pde.Steady{Modes: 1}
	if modes := table.table("modes").get("modes"); modes.given() {
		s.Steady.Modes = modes.integer(0)
	}
	return s
}

// time reads [time].
func (r *reader) time() pde.Time {
	table := r.root.get("time").table("start", "end", "outputs", "step")
	span := pde.Time{
		Start:   table.get("start").numberOrZero(),
		Outputs: table.get("outputs").atMost(maxFrames, "frames").numbers(),
		Step:    table.get("step").positiveOr(0),
	}
	if end := table.get("end"); end.given() || len(span.Outputs) == 0 {
		span.End = end.number()
	} else {
		span.End = slices.Max(span.Outputs)
	}
	return span
}

// settings reads the keys that all equations share, for the given domain and
// time span. The coordinates must have their names by then.
func (r *reader) settings(domain pde.Domain, span pde.Time) pde.Settings {
	r.shape, r.span = domain.Shape, span
	s := pde.Settings{
		Domain:    domain,
		Time:      span,
		Tolerance: r.root.get("tolerance").positiveOr(pde.DefaultTolerance),
		Mesh:      r.resolution(),
		Probes:    r.probes(),
	}
	entries := r.root.get("observables").atMost(maxObservables, "observables").entries()
	for _, entry := range entries {
		s.Observables = append(s.Observables, pde.Observable{Name: entry.node.name, Func: r.function(entry.expr(r.withMeans(r.spaceTime()...)...))})
	}
	if readings := len(span.Frames()) * (s.Probes.Len() + len(entries)); readings > maxReadings {
		r.root.get("probes").refuse("%d probes and observables over all frames are past the limit of %d: use fempde eval for many points", readings, maxReadings)
	}
	exact := r.root.get("exact").table("density", "log_density", "velocity")
	if exact.hasDensity("density") {
		s.Exact.LogDensity = r.function(exact.levelledDensity("density", r.spaceTime()...))
	}
	if velocity := exact.get("velocity"); velocity.given() {
		s.Exact.Velocity = r.vectorFunc(velocity.vector(r.spaceTime()...)...)
	}
	return s
}

func (r *reader) resolution() pde.Resolution {
	table := r.root.get("mesh").table("degree", "size", "cells", "refine")
	resolution := pde.Resolution{Degree: table.get("degree").countOr(0)}
	switch name, entry := table.oneOf("size", "cells", "refine"); name {
	case "size":
		resolution.Size = entry.positive()
	case "cells":
		for _, item := range entry.items() {
			resolution.Cells = append(resolution.Cells, item.integer(1))
		}
	case "refine":
		resolution.Refine = new(entry.integer(0))
	}
	return resolution
}

func (r *reader) probes() pde.Points {
	list := r.root.get("probes")
	items := list.items()
	if len(items) > maxProbes {
		list.refuse("%d probes are past the limit of %d: use fempde eval for many points", len(items), maxProbes)
		return nil
	}
	dim := len(r.coordinates)
	if dim > 1 && len(items) == dim && !slices.ContainsFunc(items, func(v value) bool { return v.node.kind == listKind }) {
		items = []value{list} // one point, without the outer brackets
	}
	points := make([][]float64, len(items))
	for i, item := range items {
		if n := len(item.items()); n == 3-dim {
			item.refuse("give one number for each coordinate: %d, not %d%s", dim, n, r.shapeAdvice())
		}
		points[i] = item.tuple(dim)
	}
	return pde.PointsOf(points...)
}
