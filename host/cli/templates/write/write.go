// Package policy is a `write` policy that refuses writes while a fact that you feed in is too high.
// `weir_sdk/wit/write.wit` documents the types.
package policy

import (
	"fmt"

	weir "policy/weir_sdk"
	write "policy/weir_sdk/weir_policy_write"
)

// Policy has what was read from the settings.
type Policy struct {
	maxLag float64
}

// New reads the settings.
func New(settings *weir.Settings) *Policy {
	return &Policy{maxLag: settings.Number("weir.policy.write.max-lag", 60)}
}

// Decide returns nil to defer to the built-in policy, which guards the disks.
func (p *Policy) Decide(input write.Input) *write.Ruling {
	// Feed it with `weir fact set replication-lag=12 --for 1m`. It may be unknown or stale.
	lag, ok := weir.KnownFact("replication-lag")
	if !ok || lag <= p.maxLag {
		return nil
	}
	message := fmt.Sprintf("%s writes wait, because replication is %g s behind", input.Class, lag)
	rejection := write.Rejection{Cause: write.CauseOther, Message: message}
	return &write.Ruling{Verdict: write.MakeVerdictReject(rejection), NextSampleMs: 500}
}
