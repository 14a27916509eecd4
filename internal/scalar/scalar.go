// Package scalar has the functions of one number that package math lacks.
package scalar

// Finite reports whether x is neither infinite nor NaN.
func Finite(x float64) bool { return x-x == 0 }

// NotFinite is the opposite of [Finite], for searching a slice.
func NotFinite(x float64) bool { return !Finite(x) }
