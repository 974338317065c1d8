// Package weir has what a policy can use besides its input. `wit/` documents each part.
package weir

import (
	facts "policy/weir_sdk/weir_policy_facts"
	random "policy/weir_sdk/weir_policy_random"
)

// KnownFact gives a fact's value, and false if it is unknown or stale.
func KnownFact(name string) (float64, bool) {
	fact := facts.Get(name)
	if fact.Tag() != facts.FactKnown {
		return 0, false
	}
	return fact.Known(), true
}

// Random is uniform from 0 up to 1, and a replay draws the same numbers. Those of math/rand, and
// the order of a range over a map, do not replay.
func Random() float64 {
	return random.Next()
}
