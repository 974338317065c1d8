//! Each limit, proved with a guest that breaks it.

use weir_test_guests::{Guest, SPIN};

use super::*;
use crate::call::{CallContext, Writer, WriterVerdict};
use crate::decision::backoff::Backoff;
use crate::decision::write::Write;
use crate::decision::{Decision, DecisionKind, backoff, write};

fn start<D: Decision>(bytes: &[u8]) -> Result<Instance<D>, String> {
    let module = Module::compile(bytes).map_err(|error| error.to_string())?;
    let started =
        Instance::start(&module, &[], Limits::of(&[])).map_err(|fault| fault.to_string())?;
    Ok(started.unwrap().0)
}

#[track_caller]
fn assert_refused(bytes: &[u8], expected: &str) {
    let error = start::<Backoff>(bytes).err().expect("the module started");
    assert!(error.contains(expected), "{error}");
}

#[track_caller]
fn assert_faults<D: Decision>(guest: &Guest, input: D::Input, expected: &str) {
    let fault = start::<D>(&guest.build())
        .unwrap()
        .decide(&input, &mut <_>::default())
        .unwrap_err()
        .to_string();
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
        let answer = start::<Backoff>(bytes)
            .unwrap()
            .decide(&backoff::Input::default(), &mut <_>::default());
        assert_eq!(answer, Ok(Some(backoff::Ruling { delay_ms: 7 })));
    }
    let mut deferring = start::<Backoff>(&Guest::new(DecisionKind::Backoff).build()).unwrap();
    assert_eq!(deferring.decide(&backoff::Input::default(), &mut <_>::default()), Ok(None));
}

#[test]
fn an_endless_loop_runs_out_of_fuel_wherever_it_is() {
    let fault = "after 50000000 units: look for an endless loop, or raise `weir.sandbox.fuel` (in `decide`)";
    assert_backoff_faults(guest().deciding(SPIN), fault);
    assert_refused(&guest().configuring(SPIN).build(), "out of fuel");
    let at_start = format!("(func $start {SPIN}) (start $start)");
    assert_refused(&guest().with(&at_start).build(), "out of fuel");
}

#[test]
fn filling_memory_costs_fuel_by_the_byte() {
    let fill = "(memory.fill (i32.const 100) (i32.const 0) (i32.const 1000000))".repeat(60);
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
    let call = thread
        .spawn(move || instance.decide(&backoff::Input::default(), &mut <_>::default()))
        .unwrap();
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
    let (mut instance, _) =
        Instance::<Backoff>::start(&module, &[], Limits::of(&[])).unwrap().unwrap();
    assert!(instance.decide(&backoff::Input::default(), &mut <_>::default()).is_ok());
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
        "does not export `weir:policy/backoff@1.1.0`, but `weir:policy/write@1.1.0`",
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

/// Imports a function of WASI 0.1 as `$wasi`.
fn with_wasi(name: &str, signature: &str) -> Guest {
    guest().importing(&format!(
        r#"(import "wasi_snapshot_preview1" "{name}" (func $wasi {signature}))"#
    ))
}

#[test]
fn wasi_has_no_files_and_its_clock_and_random_numbers_follow_from_the_input() {
    // Each guest's delay is at address 8.
    let delay = |guest: &Guest, unix_ms, random| {
        let input = backoff::Input { unix_ms, random, ..<_>::default() };
        let answer = start::<Backoff>(&guest.build()).unwrap().decide(&input, &mut <_>::default());
        answer.unwrap().unwrap().delay_ms
    };
    let clock = with_wasi("clock_time_get", "(param i32 i64 i32) (result i32)")
        .deciding("(drop (call $wasi (i32.const 0) (i64.const 0) (i32.const 8)))");
    assert_eq!(delay(&clock, 42, 0.0), 42_000_000);

    let random = with_wasi("random_get", "(param i32 i32) (result i32)")
        .deciding("(drop (call $wasi (i32.const 8) (i32.const 1)))");
    let drawn = [(0, 0.0), (1, 0.0), (0, 0.5)].map(|(unix_ms, salt)| delay(&random, unix_ms, salt));
    assert_eq!(drawn, [175, 193, 100], "old logs would replay otherwise");

    let file = with_wasi("fd_prestat_get", "(param i32 i32) (result i32)")
        .deciding("(i32.store (i32.const 8) (call $wasi (i32.const 3) (i32.const 512)))");
    assert_eq!(delay(&file, 0, 0.0), 8, "that is EBADF");
}

#[test]
fn a_trap_or_an_exit_shows_standard_error_and_a_flood_of_it_runs_out_of_fuel() {
    let print = "(drop (call $wasi (i32.const 2) (i32.const 256) (i32.const 1) (i32.const 512)))";
    let printing = with_wasi("fd_write", "(param i32 i32 i32 i32) (result i32)")
        .importing(r#"(import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))"#)
        .with(r#"(data (i32.const 256) "\08\01\00\00\0c\00\00\00oops\0a  at f\0a")"#);
    for ending in ["unreachable", "(call $exit (i32.const 2))"] {
        assert_backoff_faults(
            printing.clone().deciding(print).deciding(ending),
            "it trapped: oops | at f",
        );
    }
    assert_backoff_faults(printing.clone().deciding("(call $exit (i32.const 0))"), "it exited");
    assert_backoff_faults(
        printing.deciding(&format!("(loop $more {print} (br $more))")),
        "out of fuel",
    );
}

#[test]
fn an_import_that_this_host_lacks_loads_and_names_itself_when_called() {
    let component = r#"(component
        (import "weir:policy/facts@1.9.0" (instance $facts (export "count" (func (result u64)))))
        (core func $count (canon lower (func $facts "count")))
        (core module $m
            (import "" "count" (func $count (result i64)))
            (func $start (drop (call $count)))
            (start $start))
        (core instance (instantiate $m (with "" (instance (export "count" (func $count)))))))"#;
    assert_refused(
        &wat::parse_str(component).unwrap(),
        "it called `weir:policy/facts@1.9.0#count`",
    );
}

#[test]
fn an_async_component_is_told_how_to_be_built() {
    let component = wat::parse_str("(component (core func (canon waitable-set.new)))").unwrap();
    assert_refused(&component, "give componentize-qjs `--sync`");
}

#[test]
fn a_request_that_would_be_ignored_is_a_fault_and_a_fault_takes_back_the_earlier_requests() {
    let ask = |instructions: &str| {
        let guest = Guest::allowing().controlling().with(r#"(data (i32.const 256) "orders")"#);
        let guest = guest.deciding("(call $sample_within (i64.const 5))").deciding(instructions);
        let writer = Writer { name: "orders".into(), ..Writer::default() };
        let mut context = CallContext::with_writers(vec![writer]);
        let answer = start::<Write>(&guest.build()).unwrap().decide(&<_>::default(), &mut context);
        assert_eq!(context.requests.is_empty(), answer.is_err());
        answer.map(|_| context.requests.writers).map_err(|fault| fault.to_string())
    };
    let throttle = |length, rate| {
        ask(&format!(
            "(call $throttle_writer (i32.const 256) (i32.const {length}) (i64.const {rate}))"
        ))
    };
    assert_eq!(throttle(6, 9).unwrap()[0].verdict, WriterVerdict::Throttle(9));
    assert!(throttle(5, 9).unwrap_err().contains("`order`, which is not among the heaviest"));
    assert!(throttle(6, 0).unwrap_err().contains("to 0 bytes a second"));
    let stating = "(call $state_limit (i32.const 0) (f64.const 0.5) (f64.const 0.4))";
    assert!(ask(stating).unwrap_err().contains("a limit for volume 0 of 0"));
}

#[test]
fn one_call_reads_a_bounded_number_of_facts() {
    let reading = |names: u32| {
        let read =
            |length| format!("(call $fact (i32.const 4096) (i32.const {length}) (i32.const 512))");
        guest().reading_facts().deciding(&(0..names).map(read).collect::<String>())
    };
    let mut context = CallContext::default();
    start::<Backoff>(&reading(256).build()).unwrap().decide(&<_>::default(), &mut context).unwrap();
    assert_eq!(context.read.facts.len(), 256);
    assert_backoff_faults(reading(257), "more than 256 facts");
}

#[test]
fn an_oversized_empty_foreign_or_cut_file_is_refused() {
    assert_refused(&vec![0; MAX_MODULE_BYTES + 1], "larger than the limit of 32.0 MiB");
    assert_refused(b"", "it is empty");
    assert_refused(b"#!/bin/sh\necho", "not WebAssembly");
    let whole = guest().build();
    assert_refused(&whole[..whole.len() / 2], "cut short");
    assert_refused(&whole[..whole.len() - 1], "cut short");
}

#[test]
fn the_machine_code_is_what_wasmtime_would_serialize() {
    let module = Module::compile(&Guest::allowing().build()).unwrap();
    assert!(module.machine_code() == module.linked.component().serialize().unwrap());
}
