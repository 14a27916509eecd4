package problems

// Sampler holds the [sampler] table. A zero field is left to the method.
type Sampler struct {
	Step     float64
	Replicas int
	// The rest belong to the Coulomb chain. Beta is the Dyson index.
	Friction, Beta float64
	Warmup         *int
	Thin           int
}

// sampler reads [sampler]. Unless sampling, it passes over the entries that
// depend on the number of particles.
func (r *reader) sampler(sampling bool) Sampler {
	table := r.root.get("sampler").table("step", "replicas", "friction", "warmup", "thin", "beta")
	get := func(name string) value {
		entry := table.get(name)
		if entry.given() && !sampling && len(entry.expr(particles).Variables()) > 0 {
			entry.node = nil
		}
		return entry
	}
	for _, name := range []string{"friction", "warmup", "thin", "beta"} {
		if entry := table.get(name); entry.given() && r.equation.name != "coulomb" {
			entry.refuse("only the chain of a Coulomb gas has this setting: remove it")
		}
	}
	if beta := table.get("beta"); beta.given() && r.root.get("coulomb").get("temperature").numberOrZero() > 0 {
		beta.refuse("the temperature fixes β = n/T: remove one of the two")
	}
	s := Sampler{
		Step:     get("step").positiveOr(0),
		Replicas: get("replicas").countOr(0),
		Friction: get("friction").positiveOr(0),
		Beta:     get("beta").positiveOr(0),
		Thin:     get("thin").countOr(0),
	}
	if warmup := get("warmup"); warmup.given() {
		s.Warmup = new(warmup.integer(0))
	}
	return s
}
