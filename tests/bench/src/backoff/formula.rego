# The built-in policy's delay for a locked disk, with the default settings written in.
package backoff

import rego.v1

# A table is Rego's fastest way to double.
middles := [1000, 2000, 4000, 8000, 10000]

delay_ms := floor(shortest + ((longest - shortest) * input.random)) if {
	input.cause == "disk_locked"
	middle := middles[min([input.attempt, 4])]
	shortest := middle * 0.8
	longest := min([middle * 1.2, 10000])
}
