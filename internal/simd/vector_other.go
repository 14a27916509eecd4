//go:build !amd64 || noasm

package simd

func applyVector(Op, []float64, []float64, []float64, []float64) bool { return false }

func sum(x []float64) float64 { return sumPlain(x) }

func compound(x []float64) float64 { return compoundPlain(x) }
