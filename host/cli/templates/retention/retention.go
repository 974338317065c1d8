// Package policy is a `retention` policy that keeps the newest entries.
// `weir_sdk/wit/retention.wit` documents the types.
package policy

import (
	"fmt"

	weir "policy/weir_sdk"
	retention "policy/weir_sdk/weir_policy_retention"
)

// Policy has what was read from the settings.
type Policy struct {
	count uint64
}

// New reads the settings.
func New(settings *weir.Settings) *Policy {
	return &Policy{count: settings.Count("weir.policy.retention.newest", 1000)}
}

// Decide returns nil to defer to the built-in policy, which minds the byte budget.
func (p *Policy) Decide(input retention.Input) *retention.Ruling {
	var drop []uint32
	for position, entry := range input.Entries {
		if uint64(len(input.Entries)-position) > p.count && !entry.Protected {
			drop = append(drop, uint32(position))
		}
	}
	if len(drop) == 0 {
		return nil
	}
	return &retention.Ruling{Drop: drop, Reason: fmt.Sprintf("only the newest %d entries are kept", p.count)}
}
