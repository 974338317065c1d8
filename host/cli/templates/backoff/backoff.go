// Package policy is a `backoff` policy whose retries all wait the same.
// `weir_sdk/wit/backoff.wit` documents the types.
package policy

import (
	weir "policy/weir_sdk"
	backoff "policy/weir_sdk/weir_policy_backoff"
)

// Policy has what was read from the settings.
type Policy struct {
	delayMs uint64
}

// New reads the settings.
func New(settings *weir.Settings) *Policy {
	return &Policy{delayMs: settings.Millis("weir.policy.backoff.delay", 250)}
}

// Decide returns nil to defer to the built-in policy.
func (p *Policy) Decide(input backoff.Input) *backoff.Ruling {
	if input.Cause != backoff.CauseRetry {
		return nil
	}
	return &backoff.Ruling{DelayMs: p.delayMs}
}
