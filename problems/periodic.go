package problems

import (
	"slices"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/mesh/gmsh"
)

// periodicKey returns that of [domain]. A setting that changes the shape sets it aside, unless it fits the new one.
func (v value) periodicKey(fits bool) value {
	if shape := v.get("shape"); !fits && shape.given() && shape.node.overridden {
		v.dropUnlessOverridden("periodic")
	}
	return v.get("periodic")
}

// periodicAxes returns which axes [domain] joins, for any shape but a file.
func (v value) periodicAxes(shape string, dim int) (periodic [2]bool) {
	hasAxes, axes := shape == "interval" || shape == "rectangle", []string{"x", "y"}[:dim]
	switch key := v.periodicKey(hasAxes); {
	case !key.given() || key.isBoolean() && !key.boolean():
	case !hasAxes:
		key.refuse("a %s has no opposite sides to join: only an interval, a rectangle or a Gmsh file with a $Periodic section can be periodic", shape)
	case key.isBoolean():
		periodic = [2]bool{true, dim == 2}
	case key.expect(`true, false or the names of axes, such as ["x"]`, textKind, listKind):
		for _, item := range key.items() {
			periodic[slices.Index(axes, item.word(axes...))] = true
		}
	}
	return periodic
}

// joined returns the mesh of a file, with its periodic sides as [domain] wants them.
func (v value) joined(name string, file *gmsh.File) *mesh.Mesh {
	switch key := v.periodicKey(file.Periodic() && v.get("periodic").isBoolean()); {
	case !key.given():
		// A solution that was stored without the key had walls there.
		if file.Periodic() && !v.r.origin.stored {
			key.refuse("%s has a $Periodic section: give periodic = true to join those sides, or periodic = false to make them walls", name)
		}
	case !key.isBoolean():
		key.refuse("a Gmsh file has no axes to name, since its $Periodic section says which sides are joined: give true or false")
	case key.boolean():
		m, err := file.Joined()
		if err != nil {
			key.refuse("%s: %v", name, err)
		}
		return m
	}
	return file.Mesh
}
