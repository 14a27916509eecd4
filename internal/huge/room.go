package huge

import (
	"fmt"
	"runtime/metrics"
)

// Check returns an error if the system would not grant so many more bytes. Go
// cannot recover from a refused allocation, so a large job asks first, with a
// low estimate of its need.
func Check(bytes float64) error {
	const trifle, beyondAnyMachine = 32 << 20, 1 << 50
	if bytes < trifle {
		return nil
	}
	// The heap has these mapped already.
	idle := []metrics.Sample{{Name: "/memory/classes/heap/free:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(idle)
	more := bytes - float64(idle[0].Value.Uint64()+idle[1].Value.Uint64())
	if more < 1 || more < beyondAnyMachine && granted(int64(more)) {
		return nil
	}
	return fmt.Errorf("it needs at least %.2g GB of memory, which is past the limit of this machine or of ulimit", bytes/1e9)
}
