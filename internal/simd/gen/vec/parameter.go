package vec

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/operand"
)

// Parameter returns the function's float64 parameter of that name, in every lane.
func (b Builder) Parameter(name string) Vec {
	return b.Broadcast(Address(build.Param(name).Resolve()))
}

// Address returns where a resolved parameter or result lies.
func Address(value *gotypes.Basic, err error) operand.Mem {
	if err != nil {
		panic(err)
	}
	return value.Addr
}
