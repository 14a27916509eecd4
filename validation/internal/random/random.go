// Package random makes seeded streams of random numbers. Work that is spread over
// cores gives each piece a stream of its own, so no result depends on the threads.
package random

import "math/rand/v2"

// Use keeps apart the streams that one seed starts, so that a sampler is never
// judged against its own random numbers.
type Use uint64

// The uses of a seed.
const (
	Sampling Use = iota
	Quadrature
	Null
)

// New returns the stream of a seed for one use.
func New(seed uint64, use Use) *rand.Rand {
	key := [32]byte{8: byte(use)}
	for i := range 8 {
		key[i] = byte(seed >> (8 * i))
	}
	return fork(rand.New(rand.NewChaCha8(key)))
}

// fork returns a new stream that is independent of the rest of parent.
func fork(parent *rand.Rand) *rand.Rand {
	return rand.New(rand.NewPCG(parent.Uint64(), parent.Uint64()))
}

// Forks returns n new streams.
func Forks(parent *rand.Rand, n int) []*rand.Rand {
	streams := make([]*rand.Rand, n)
	for i := range streams {
		streams[i] = fork(parent)
	}
	return streams
}
