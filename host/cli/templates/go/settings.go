package weir

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"policy/weir_sdk/types"
	wit "policy/weir_sdk/weir_policy_settings"
)

// Settings are those of one decision. Each getter gives its fallback for a key that is not set,
// and refuses a value of another kind. The host warns the operator of keys that no getter asked for.
type Settings struct {
	all      []wit.Setting
	read     map[string]bool
	warnings []wit.Notice
	refusal  *wit.Notice
}

// Configure gives the settings to read, and returns what the host is told of them.
func Configure(all []wit.Setting, read func(*Settings)) types.Result[wit.Accepted, wit.Notice] {
	settings := Settings{all: all, read: map[string]bool{}}
	read(&settings)
	if settings.refusal != nil {
		return types.Err[wit.Accepted](*settings.refusal)
	}
	unread := slices.DeleteFunc(settings.KeysUnder(""), func(key string) bool { return settings.read[key] })
	return types.Ok[wit.Accepted, wit.Notice](wit.Accepted{Unread: unread, Warnings: settings.warnings})
}

// Text is the value as it was typed.
func (s *Settings) Text(key, fallback string) string {
	return get(s, key, fallback, "text", func(it wit.Setting) (string, bool) { return it.Text, true })
}

// Number is a finite number. `85%` reads as 0.85.
func (s *Settings) Number(key string, fallback float64) float64 {
	return get(s, key, fallback, "a number, such as 0.85 or 85%", func(it wit.Setting) (float64, bool) {
		return it.Number.Get()
	})
}

// Ratio is a number from 0 to 1.
func (s *Settings) Ratio(key string, fallback float64) float64 {
	return get(s, key, fallback, "a ratio from 0 to 1, such as 0.85 or 85%", func(it wit.Setting) (float64, bool) {
		number, ok := it.Number.Get()
		return number, ok && 0 <= number && number <= 1
	})
}

// Count is a whole number that is not negative.
func (s *Settings) Count(key string, fallback uint64) uint64 {
	return get(s, key, fallback, "a whole number from 0 up", func(it wit.Setting) (uint64, bool) {
		count, err := strconv.ParseUint(it.Text, 10, 64)
		return count, err == nil
	})
}

// Bytes is a size in bytes.
func (s *Settings) Bytes(key string, fallback uint64) uint64 {
	return get(s, key, fallback, "a size, such as 8mb", func(it wit.Setting) (uint64, bool) {
		return it.Bytes.Get()
	})
}

// Millis is a duration in milliseconds.
func (s *Settings) Millis(key string, fallback uint64) uint64 {
	return get(s, key, fallback, "a duration, such as 30s", func(it wit.Setting) (uint64, bool) {
		return it.Millis.Get()
	})
}

// Flag is true or false.
func (s *Settings) Flag(key string, fallback bool) bool {
	return get(s, key, fallback, "true or false", func(it wit.Setting) (bool, bool) {
		return it.Flag.Get()
	})
}

// KeysUnder gives the whole keys that start with the prefix.
func (s *Settings) KeysUnder(prefix string) []string {
	var keys []string
	for _, setting := range s.all {
		if strings.HasPrefix(setting.Key, prefix) {
			keys = append(keys, setting.Key)
		}
	}
	return keys
}

// Warn tells the operator of a value that works but looks unwise.
func (s *Settings) Warn(key, message string) {
	s.warnings = append(s.warnings, wit.Notice{Key: key, Message: message})
}

// Refuse keeps the settings, or this module, out of service. The first refusal is shown.
func (s *Settings) Refuse(key, message string) {
	if s.refusal == nil {
		s.refusal = &wit.Notice{Key: key, Message: message}
	}
}

func get[T any](s *Settings, key string, fallback T, expected string, pick func(wit.Setting) (T, bool)) T {
	position := slices.IndexFunc(s.all, func(it wit.Setting) bool { return it.Key == key })
	if position < 0 {
		return fallback
	}
	s.read[key] = true
	value, ok := pick(s.all[position])
	if !ok {
		s.Refuse(key, fmt.Sprintf("`%s` is not %s", s.all[position].Text, expected))
		return fallback
	}
	return value
}
