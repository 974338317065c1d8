// Package types has the WIT's option and result, as the generated bindings use them.
package types

// The tags of an Option and of a Result.
const (
	OptionNone, OptionSome = 0, 1
	ResultOk, ResultErr    = 0, 1
)

// Option is a value that may be absent. Its zero value is.
type Option[T any] struct {
	value T
	tag   uint8
}

// Some gives an option that has the value.
func Some[T any](value T) Option[T] { return Option[T]{value, OptionSome} }

// None gives an option that has no value.
func None[T any]() Option[T] { return Option[T]{} }

// Get gives the value, and whether there is one.
func (option Option[T]) Get() (T, bool) { return option.value, option.tag == OptionSome }

// Some gives the value, or the zero value if there is none.
func (option Option[T]) Some() T { return option.value }

// Tag is OptionNone or OptionSome.
func (option Option[T]) Tag() uint8 { return option.tag }

// Result is a value or an error.
type Result[T, E any] struct {
	value   T
	failure E
	tag     uint8
}

// Ok gives a result that has a value.
func Ok[T, E any](value T) Result[T, E] { return Result[T, E]{value: value} }

// Err gives a result that has an error.
func Err[T, E any](failure E) Result[T, E] { return Result[T, E]{failure: failure, tag: ResultErr} }

// Ok gives the value.
func (result Result[T, E]) Ok() T { return result.value }

// Err gives the error.
func (result Result[T, E]) Err() E { return result.failure }

// Tag is ResultOk or ResultErr.
func (result Result[T, E]) Tag() uint8 { return result.tag }
