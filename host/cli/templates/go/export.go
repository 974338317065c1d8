// Exports the author's type as the decision's interface.

package export_weir_policy_DECISION

import (
	"fmt"
	"runtime"
	"strings"

	"policy"
	weir "policy/weir_sdk"
	memory "policy/weir_sdk/runtime"
	"policy/weir_sdk/types"
	decision "policy/weir_sdk/weir_policy_DECISION"
	log "policy/weir_sdk/weir_policy_log"
	settings "policy/weir_sdk/weir_policy_settings"
)

var configured *policy.Policy

func Configure(given []settings.Setting) types.Result[settings.Accepted, settings.Notice] {
	defer report()
	return weir.Configure(given, func(it *weir.Settings) {
		memory.WithCollector(func() { configured = policy.New(it) })
	})
}

func Decide(input decision.Input) types.Option[decision.ANSWER] {
	defer report()
	var answer *decision.ANSWER
	memory.WithCollector(func() { answer = configured.Decide(input) })
	if answer == nil {
		return types.None[decision.ANSWER]()
	}
	return types.Some(*answer)
}

// The host shows the last error line with a trap. It has only the author's part of the stack.
func report() {
	failure := recover()
	if failure == nil {
		return
	}
	lines := []string{fmt.Sprint("panic: ", failure)}
	callers := make([]uintptr, 32)
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers)])
	for frame, more := frames.Next(); more; frame, more = frames.Next() {
		if file, ok := strings.CutPrefix(frame.File, "policy/"); ok && !strings.HasPrefix(file, "weir_sdk/") {
			lines = append(lines, fmt.Sprintf("at %s (%s:%d)", frame.Function, file, frame.Line))
		}
	}
	log.Log(log.LevelError, strings.Join(lines, "\n"))
	panic(failure)
}
