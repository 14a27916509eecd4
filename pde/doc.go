// Package pde holds what every equation shares: how functions and domains are
// given, how results and their error estimates are reported, and how a solve is
// driven to a tolerance.
//
// Each equation is a package below this one, with a Problem that takes Go
// functions and a Solve that returns a [Solution]. Solve returns an
// [*InputError] for a problem that has no answer. When it has an answer that
// misses the tolerance, it returns that answer together with a
// [*ToleranceError].
package pde
