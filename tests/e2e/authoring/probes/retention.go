// Package policy does what the input's name says, to show what a Go policy meets in the sandbox.
package policy

import (
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"time"

	weir "policy/weir_sdk"
	retention "policy/weir_sdk/weir_policy_retention"
)

type Policy struct{}

func New(settings *weir.Settings) *Policy {
	if settings.Flag("weir.policy.retention.stumble", false) {
		stumble()
	}
	return &Policy{}
}

func (*Policy) Decide(input retention.Input) *retention.Ruling {
	var ruling retention.Ruling
	switch input.Name {
	case "throw":
		stumble()
	case "print":
		fmt.Println("hello from", input.Source)
	case "clock":
		ruling.Reason = fmt.Sprint(time.Now().UnixMilli())
	case "random":
		ruling.Reason = fmt.Sprint(weir.Random(), " ", rand.Text())
	case "recurse":
		ruling.Reason = fmt.Sprint(recurse(900))
	case "garbage":
		ruling.Reason = fmt.Sprint(len(strings.Split(strings.Repeat("x", 50_000), "y")))
	case "outside":
		ruling.Reason = "something"
		if _, err := os.ReadFile("/etc/passwd"); err != nil && len(os.Environ())+len(os.Args) == 0 {
			ruling.Reason = "nothing"
		}
	}
	for position, entry := range input.Entries {
		if !entry.Protected {
			ruling.Drop = append(ruling.Drop, uint32(position))
		}
	}
	return &ruling
}

func recurse(depth int) int {
	if depth == 0 {
		return 0
	}
	return 1 + recurse(depth-1)
}

func stumble() {
	panic("unlucky")
}
