# The built-in policy's delay for a locked disk, with the default settings worked out: a table of
# the shortest delay and the width of the jitter is the form that Rego evaluates fastest.
package backoff

import rego.v1

ranges := [[800, 400], [1600, 800], [3200, 1600], [6400, 3200], [8000, 2000]]

delay_ms := range[0] + floor(range[1] * input.random) if {
	input.cause == "disk_locked"
	range := ranges[min([input.attempt, 4])]
}
