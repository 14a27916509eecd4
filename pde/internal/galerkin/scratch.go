package galerkin

import (
	"slices"
	"sync"

	"github.com/fempde/fempde/pde"
)

// scratch is a few arrays of one length and any contents.
type scratch struct{ arrays pde.Points }

var scratches = sync.Pool{New: func() any { return &scratch{make(pde.Points, 7)} }}

func borrow(n int) *scratch {
	s := scratches.Get().(*scratch)
	for k, array := range s.arrays {
		s.arrays[k] = slices.Grow(array[:0], n)[:n]
	}
	return s
}

func (s *scratch) release() { scratches.Put(s) }
