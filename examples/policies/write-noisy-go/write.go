// Package policy slows the one table or topic that writes most as a disk nears its limit. The
// others keep their rate, and the built-in policy still locks at the limit. If the host has several
// classes, it slows one in each.
//
//	weir.policy.write.slow-from-ratio: 70%
//	weir.policy.write.slow-rate: 1mb
package policy

import (
	weir "policy/weir_sdk"
	write "policy/weir_sdk/weir_policy_write"
	control "policy/weir_sdk/weir_policy_write_control"
)

const rateKey = "weir.policy.write.slow-rate"

// A writer is let go only this far below the usage that slowed it, so that it does not flap.
const recovery = 0.02

// Policy has what was read from the settings.
type Policy struct {
	from float64
	rate uint64
}

// New reads the settings.
func New(settings *weir.Settings) *Policy {
	policy := Policy{
		from: settings.Ratio("weir.policy.write.slow-from-ratio", 0.7),
		rate: settings.Bytes(rateKey, 1<<20),
	}
	if policy.rate == 0 {
		settings.Refuse(rateKey, "give the bytes a second as a size above 0, such as 1mb")
	}
	return &policy
}

// Decide always defers: the class's own verdict is the built-in policy's.
func (p *Policy) Decide(input write.Input) *write.Ruling {
	writers := control.HeaviestWriters()
	if len(writers) == 0 {
		return nil
	}
	heaviest, from := writers[0], p.from
	if heaviest.Restricted {
		from -= recovery
	}
	if fullest(input.Volumes) >= from && heaviest.Demand > float64(p.rate) {
		control.ThrottleWriter(heaviest.Name, p.rate)
	}
	return nil
}

func fullest(volumes []write.Volume) float64 {
	usage := 0.0
	for _, volume := range volumes {
		if volume.TotalBytes > 0 {
			usage = max(usage, 1-float64(volume.AvailableBytes)/float64(volume.TotalBytes))
		}
	}
	return usage
}
