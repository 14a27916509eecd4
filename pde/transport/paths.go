package transport

import "github.com/fempde/fempde/pde"

// ForPaths returns the solution for evaluation at many times. Its solves between the
// frames meet the given tolerance, and the velocity is known on all but about
// exp(−margin) of the mass. Frames that do not reach so far are solved again.
func (s *Solution) ForPaths(tolerance, margin float64) pde.Solution {
	old := s.run
	if old.Mesh.Fixed() {
		return s
	}
	r := &run{Problem: old.Problem, ground: old.ground, corners: old.corners, hints: old.hints, margin: margin}
	r.Tolerance, r.Probes = tolerance, nil
	paths := &Solution{run: r, report: s.report}
	for _, f := range s.frames {
		if margin > marginFor(old.Target()) {
			f = &frame{time: f.time}
		}
		paths.frames = append(paths.frames, f)
	}
	return paths
}
