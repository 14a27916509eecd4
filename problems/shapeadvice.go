package problems

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fempde/fempde/pde"
)

// shapeKeys holds the keys that each shape needs.
var shapeKeys = map[string][]string{
	"interval": {"x"}, "rectangle": {"x", "y"}, "disc": {"radius"}, "polygon": {"vertices"}, "file": {"file"},
}

// checkShapeKeys refuses the shape that a table names if its keys are those of another.
func (v value) checkShapeKeys(named string, shapes []string) {
	if shape := v.get("shape"); !shape.given() || shape.node.overridden {
		return
	}
	given := slices.DeleteFunc([]string{"x", "y", "radius", "vertices", "file"}, func(key string) bool { return !v.get(key).given() })
	for _, other := range shapes {
		if other != named && len(given) > 0 && slices.Equal(given, shapeKeys[other]) {
			v.get("shape").refuse("%q does not go with %s: did you mean shape = %q?", named, strings.Join(given, " and "), other)
		}
	}
}

// shapeAdvice ends a refusal whose cause may be a shape of the wrong dimension.
func (r *reader) shapeAdvice() string {
	shape := r.root.get("domain").get("shape")
	switch {
	case r.equation.name == "projected-langevin":
		return ""
	case !shape.given():
		return `. With no domain.shape, the domain is the plane: in one dimension, give "line" or "interval"`
	case len(r.coordinates) == 1:
		return fmt.Sprintf(`. With domain.shape = %q, the only coordinate is x: in two dimensions, give "plane" or "rectangle"`, shape.node.text)
	}
	return fmt.Sprintf(`. With domain.shape = %q, the coordinates are x and y: in one dimension, give "line" or "interval"`, shape.node.text)
}

// blameShape adds to a solver's refusal of a problem on the whole plane in which no formula has y.
func (r *reader) blameShape(err error, domain pde.Domain) error {
	refusal, ok := errors.AsType[*pde.InputError](err)
	if !ok || r.usesY || domain.Dim != 2 || domain.Shape != nil || r.shapeAdvice() == "" {
		return err
	}
	return pde.Refuse(refusal.Key, "%s. No formula has y%s", refusal.Cause, r.shapeAdvice())
}
