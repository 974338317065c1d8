// Package policy is a `metadata` policy that keeps znodes small.
// `weir_sdk/wit/metadata.wit` documents the types.
package policy

import (
	"fmt"

	weir "policy/weir_sdk"
	metadata "policy/weir_sdk/weir_policy_metadata"
)

// Policy has what was read from the settings.
type Policy struct {
	maxBytes uint64
}

// New reads the settings.
func New(settings *weir.Settings) *Policy {
	return &Policy{maxBytes: settings.Bytes("weir.policy.metadata.max-znode", 512<<10)}
}

// Decide returns nil to defer to the built-in policy.
func (p *Policy) Decide(input metadata.Input) *metadata.Verdict {
	if input.Occasion != metadata.OccasionZnodeWrite || input.Bytes <= p.maxBytes {
		return nil
	}
	excess := fmt.Sprintf("%d bytes are over the %d that a znode may have", input.Bytes, p.maxBytes)
	verdict := metadata.MakeVerdictReject(excess + ": store less")
	return &verdict
}
