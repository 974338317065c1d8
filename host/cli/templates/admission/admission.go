// Package policy is an `admission` policy that caps a table's buckets.
// `weir_sdk/wit/admission.wit` documents the types.
package policy

import (
	"fmt"

	weir "policy/weir_sdk"
	admission "policy/weir_sdk/weir_policy_admission"
)

// Policy has what was read from the settings.
type Policy struct {
	maxBuckets uint64
}

// New reads the settings.
func New(settings *weir.Settings) *Policy {
	return &Policy{maxBuckets: settings.Count("weir.policy.admission.max-buckets", 256)}
}

// Decide returns nil to defer to the built-in policy, which checks the cluster's capacity.
func (p *Policy) Decide(input admission.Input) *admission.Ruling {
	if input.Request.Tag() != admission.RequestCreate {
		return nil
	}
	buckets := input.Request.Create().Buckets
	if buckets <= p.maxBuckets {
		return nil
	}
	message := fmt.Sprintf("a table may have %d buckets, not %d", p.maxBuckets, buckets)
	rejection := admission.Rejection{Cause: admission.CauseCapacity, Message: message}
	return &admission.Ruling{Verdict: admission.MakeVerdictReject(rejection)}
}
