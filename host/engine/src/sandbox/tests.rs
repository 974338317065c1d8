//! Each limit, proved with a guest that breaks it.

use weir_test_guests::{Guest, SPIN};

use super::*;
use crate::decision::backoff::Backoff;
use crate::decision::write::Write;
use crate::decision::{Decision, DecisionKind, backoff, write};

fn start<D: Decision>(bytes: &[u8]) -> Result<Instance<D>, String> {
    let module = Module::compile(bytes).map_err(|error| error.to_string())?;
    let started = Instance::start(&module, &[]).map_err(|fault| fault.to_string())?;
    Ok(started.unwrap().0)
}

#[track_caller]
fn assert_refused(bytes: &[u8], expected: &str) {
    let error = start::<Backoff>(bytes).err().expect("the module started");
    assert!(error.contains(expected), "{error}");
}

#[track_caller]
fn assert_faults<D: Decision>(guest: &Guest, input: D::Input, expected: &str) {
    let fault = start::<D>(&guest.build()).unwrap().decide(&input).unwrap_err().to_string();
    assert!(fault.contains(expected), "{fault}");
}

#[track_caller]
fn assert_backoff_faults(guest: Guest, expected: &str) {
    assert_faults::<Backoff>(&guest, backoff::Input::default(), expected);
}

fn guest() -> Guest {
    Guest::delaying(7)
}

#[test]
fn a_well_behaved_guest_answers_or_defers_as_a_module_and_as_a_component() {
    let module = guest().build();
    for bytes in [&module, &*wrap::into_component(&module).unwrap()] {
        let answer = start::<Backoff>(bytes).unwrap().decide(&backoff::Input::default());
        assert_eq!(answer, Ok(Some(backoff::Ruling { delay_ms: 7 })));
    }
    let mut deferring = start::<Backoff>(&Guest::new(DecisionKind::Backoff).build()).unwrap();
    assert_eq!(deferring.decide(&backoff::Input::default()), Ok(None));
}

#[test]
fn an_endless_loop_runs_out_of_fuel_wherever_it_is() {
    let fault = "out of fuel after 10000000 units: look for an endless loop (in `decide`)";
    assert_backoff_faults(guest().deciding(SPIN), fault);
    assert_refused(&guest().configuring(SPIN).build(), "out of fuel");
    let at_start = format!("(func $start {SPIN}) (start $start)");
    assert_refused(&guest().with(&at_start).build(), "out of fuel");
}

#[test]
fn filling_memory_costs_fuel_by_the_byte() {
    let fill = "(memory.fill (i32.const 100) (i32.const 0) (i32.const 1000000))".repeat(20);
    assert_backoff_faults(guest().deciding(&format!("{fill} (loop)")), "out of fuel");
}

#[test]
fn memory_is_capped_in_total() {
    let cap = "more than its 64.0 MiB of memory";
    let grow = "(loop $more (drop (memory.grow (i32.const 100))) (br $more))";
    assert_backoff_faults(guest().deciding(grow), cap);
    assert_refused(&guest().with("(memory 2000)").build(), cap);

    let two = guest().with("(memory $b 0) (memory $c 0)");
    let grow = "(drop (memory.grow $b (i32.const 600))) (drop (memory.grow $c (i32.const 600)))";
    assert_backoff_faults(two.deciding(grow), cap);
    assert_refused(&guest().with("(table 9000000 funcref)").build(), cap);
    assert_refused(&guest().with(&"(memory 0)".repeat(50)).build(), "too many memories");
}

#[test]
fn deep_recursion_overflows_the_guests_stack_and_not_a_small_threads() {
    let recursing = guest().with("(func $again (call $again))").deciding("(call $again)").build();
    let mut instance = start::<Backoff>(&recursing).unwrap();
    let thread = std::thread::Builder::new().stack_size(256 << 10);
    let call = thread.spawn(move || instance.decide(&backoff::Input::default())).unwrap();
    let fault = call.join().unwrap().unwrap_err().to_string();
    assert!(fault.contains("overflowed its stack") && fault.contains("in `again`"), "{fault}");
}

#[test]
fn a_huge_or_out_of_bounds_answer_is_a_fault() {
    let faults =
        |guest: Guest, expected| assert_faults::<Write>(&guest, write::Input::default(), expected);
    faults(Guest::rejecting("", 1025), "its message has 1025 bytes, and the limit is 1024");
    let huge = Guest::rejecting("", 40 << 20).deciding("(drop (memory.grow (i32.const 700)))");
    faults(huge, "too large: the limit is 8.0 MiB");
    faults(Guest::rejecting("", 4 << 20), "out of bounds");
    faults(Guest::rejecting("\\ff", 1), "malformed");
    faults(Guest::throttling(0), "throttles to 0 bytes a second");
    faults(Guest::allowing().deciding("(i32.store8 (i32.const 8) (i32.const 9))"), "out of bounds");
}

#[test]
fn a_log_flood_is_dropped_and_an_endless_one_runs_out_of_fuel() {
    let line = "(call $log (i32.const 1) (i32.const 256) (i32.const 8))";
    let module = Module::compile(&guest().logging().deciding(&line.repeat(200)).build()).unwrap();
    let (mut instance, _) = Instance::<Backoff>::start(&module, &[]).unwrap().unwrap();
    assert!(instance.decide(&backoff::Input::default()).is_ok());
    assert_eq!(module.log_lines_dropped(), 150);

    let endless = format!("(loop $more {line} (br $more))");
    assert_backoff_faults(guest().logging().deciding(&endless), "out of fuel");
}

#[test]
fn a_trap_shows_the_guests_last_error_line_as_text() {
    let panicking = guest()
        .logging()
        .with(r#"(data (i32.const 256) "oops\1b[2J") (func $helper unreachable)"#)
        .deciding("(call $log (i32.const 3) (i32.const 256) (i32.const 8)) (call $helper)");
    assert_backoff_faults(
        panicking,
        "it trapped: oops\\u{1b}[2J (in `helper`, called from `decide`)",
    );
}

#[test]
fn a_wrong_or_missing_interface_is_named() {
    assert_refused(
        &Guest::allowing().build(),
        "does not export `weir:policy/backoff@1.0.0`, but `weir:policy/write@1.0.0`",
    );
    assert_refused(&wat::parse_str("(module)").unwrap(), "describes no WIT interface");
    assert_refused(&wat::parse_str("(component)").unwrap(), "but nothing");
    assert_refused(&guest().importing(r#"(import "env" "clock" (func))"#).build(), "`env");

    let mismatch = r#"(component
        (core module $m (func (export "f")))
        (core instance $i (instantiate $m))
        (func $f (canon lift (core func $i "f")))
        (instance $e (export "configure" (func $f)) (export "decide" (func $f)))
        (export "weir:policy/backoff@VERSION" (instance $e)))"#;
    let version = |version| wat::parse_str(mismatch.replace("VERSION", version)).unwrap();
    assert_refused(&version("1.0.0"), "its `configure` does not fit");
    assert_refused(&version("2.0.0"), "but `weir:policy/backoff@2.0.0`");
}

#[test]
fn a_wasi_import_loads_and_names_itself_when_called() {
    let importing = guest()
        .importing(r#"(import "wasi_snapshot_preview1" "sched_yield" (func $yield (result i32)))"#);
    let mut instance = start::<Backoff>(&importing.build()).unwrap();
    assert!(instance.decide(&backoff::Input::default()).is_ok());
    assert_backoff_faults(
        importing.deciding("(drop (call $yield))"),
        "it called `wasi_snapshot_preview1#sched_yield`",
    );

    let component = r#"(component
        (import "wasi:random/random@0.2.6"
            (instance $random (export "get-random-u64" (func (result u64)))))
        (core func $get (canon lower (func $random "get-random-u64")))
        (core module $m
            (import "" "get" (func $get (result i64)))
            (func $start (drop (call $get)))
            (start $start))
        (core instance (instantiate $m (with "" (instance (export "get" (func $get)))))))"#;
    assert_refused(
        &wat::parse_str(component).unwrap(),
        "it called `wasi:random/random@0.2.6#get-random-u64`",
    );
}

#[test]
fn an_oversized_empty_foreign_or_cut_file_is_refused() {
    assert_refused(&vec![0; MAX_MODULE_BYTES + 1], "larger than the limit of 4.0 MiB");
    assert_refused(b"", "it is empty");
    assert_refused(b"#!/bin/sh\necho", "not WebAssembly");
    let whole = guest().build();
    assert_refused(&whole[..whole.len() / 2], "cut short");
    assert_refused(&whole[..whole.len() - 1], "cut short");
}
