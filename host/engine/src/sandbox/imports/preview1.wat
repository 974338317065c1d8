;; The functions of WASI 0.1 that succeed. Each returns an errno, of which 0 is success.

(import "env" "memory" (memory 0))
(import "weir:preview1/host" "unix-ms" (func $unix_ms (result i64)))
(import "weir:preview1/host" "random" (func $random (result i64)))
(import "weir:preview1/host" "write" (func $write (param i32 i32 i32)))
(import "weir:preview1/host" "exit" (func $exit))

(func (export "args_sizes_get") (export "environ_sizes_get")
  (param $count i32) (param $bytes i32) (result i32)
  (i32.store (local.get $count) (i32.const 0))
  (i32.store (local.get $bytes) (i32.const 0))
  (i32.const 0))

(func (export "args_get") (export "environ_get") (param i32 i32) (result i32)
  (i32.const 0))

(func (export "clock_res_get") (param $clock i32) (param $nanos i32) (result i32)
  (i64.store (local.get $nanos) (i64.const 1_000_000))
  (i32.const 0))

;; Clock 0 is the wall clock. The others stand still and do not call the host: Go reads one while it
;; allocates memory for an input, and a component may call nothing then.
(func (export "clock_time_get") (param $clock i32) (param i64) (param $nanos i32) (result i32)
  (i64.store (local.get $nanos)
    (if (result i64) (local.get $clock)
      (then (i64.const 1_000_000_000))
      (else (i64.mul (call $unix_ms) (i64.const 1_000_000)))))
  (i32.const 0))

(func (export "random_get") (param $at i32) (param $left i32) (result i32)
  (block $done
    (loop $next
      (br_if $done (i32.eqz (local.get $left)))
      (i64.store8 (local.get $at) (call $random))
      (local.set $at (i32.add (local.get $at) (i32.const 1)))
      (local.set $left (i32.sub (local.get $left) (i32.const 1)))
      (br $next)))
  (i32.const 0))

;; Only standard output and standard error exist. Each buffer is a pointer and a length.
(func (export "fd_write")
  (param $fd i32) (param $buffer i32) (param $left i32) (param $written i32) (result i32)
  (local $sum i32)
  (if (i32.gt_u (i32.sub (local.get $fd) (i32.const 1)) (i32.const 1))
    (then (return (i32.const 8))))
  (block $done
    (loop $next
      (br_if $done (i32.eqz (local.get $left)))
      (call $write
        (local.get $fd) (i32.load (local.get $buffer)) (i32.load offset=4 (local.get $buffer)))
      (local.set $sum (i32.add (local.get $sum) (i32.load offset=4 (local.get $buffer))))
      (local.set $buffer (i32.add (local.get $buffer) (i32.const 8)))
      (local.set $left (i32.sub (local.get $left) (i32.const 1)))
      (br $next)))
  (i32.store (local.get $written) (local.get $sum))
  (i32.const 0))

;; Standard input is empty.
(func (export "fd_read") (param $fd i32) (param i32 i32) (param $read i32) (result i32)
  (i32.store (local.get $read) (i32.const 0))
  (select (i32.const 8) (i32.const 0) (local.get $fd)))

;; A wait ends at once, with an event for its first subscription: the same user data and type.
(func (export "poll_oneoff")
  (param $subscription i32) (param $event i32) (param i32) (param $events i32) (result i32)
  (i64.store (local.get $event) (i64.load (local.get $subscription)))
  (i32.store16 offset=8 (local.get $event) (i32.const 0))
  (i32.store8 offset=10 (local.get $event) (i32.load8_u offset=8 (local.get $subscription)))
  (i32.store (local.get $events) (i32.const 1))
  (i32.const 0))

(func (export "sched_yield") (result i32)
  (i32.const 0))

(func (export "proc_exit") (param i32)
  (call $exit))
