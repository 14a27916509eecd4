// Package tuning holds the optional methods by which this module's own systems tell
// package evolve of their quirks. A system is correct without any of them.
package tuning

// Strengthener is a system with a better, dearer preconditioner in reserve.
type Strengthener interface {
	// Strengthen is called before Prepare when a stage has taken that many
	// iterations without converging.
	Strengthen(iterations int)
}

// Delicate is a system in which light entries can do harm, as when their
// mobility is huge. Errors too small to show in the 1-norm might grow there.
type Delicate interface {
	// Harmless returns the largest error that a stage may leave in each entry of y,
	// or nil if the 1-norm suffices. The caller may overwrite it.
	Harmless(y []float64) []float64
}

// Relative is a system whose light entries must be accurate for their own size, as
// when a rare event is reported.
type Relative interface {
	// Rarity returns the mass, over the mean entry's, down to which that holds. It is 1 if none need be.
	Rarity() float64
}

// Temperer is a system that knows where the extrapolated guess for a stage is poor.
type Temperer interface {
	// Temper may change the guess, given the state y at the start of the step and the
	// accuracy to which the stage will be solved.
	Temper(guess, y []float64, accuracy float64)
}

// Imperfect is a system whose error in space is not quite a series in h².
type Imperfect interface{ Safety() Safety }

// Safety says how to widen the error bounds of a Richardson extrapolation.
type Safety struct {
	// Erratic lists the paths of quantities whose errors, beyond the term in h², jump
	// about from mesh to mesh, such as the mean of a function with a jump.
	Erratic []string
	// Floor is for a scheme whose error has small terms outside the series, so
	// that higher extrapolations can agree by chance. That part of the last change in
	// the first two extrapolations always counts as an error.
	Floor float64
	// Factor, if above 1, multiplies the errors in space.
	Factor float64
}

// Massive is a system M·dy/dt = g(y, t) whose mass matrix is not diagonal. Its Rate is M⁻¹g,
// and is asked for only at the start and at breaks. Its preconditioner inverts M − shift·∂g/∂y,
// and it keeps its own invariants: the sum of y is none.
type Massive interface {
	// Residual sets dst to M(known − y) + shift·g(y, t).
	Residual(dst, y, known []float64, t, shift float64)
	// MulMass sets dst to M·y. The two may be one slice.
	MulMass(dst, y []float64)
}
