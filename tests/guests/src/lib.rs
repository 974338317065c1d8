//! Small guests written in WAT, shared by the library's tests, the end-to-end tests and the
//! benchmarks.
//!
//! A guest's memory starts as zeros, and zeros read as "settings accepted" from `configure` and as
//! "defer" from `decide`. So each guest says only how it differs.

#![allow(
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used,
    missing_docs,
    reason = "test support"
)]

use std::fmt::Display;

use weir_engine::decision::DecisionKind;

/// A core module under construction. Its answer is read from address 0.
#[derive(Clone)]
pub struct Guest {
    kind: DecisionKind,
    imports: String,
    items: String,
    configure: String,
    decide: String,
}

/// Instructions that never end.
pub const SPIN: &str = "(loop $spin (br $spin))";

impl Guest {
    /// One that always defers. It takes the decision by name, because the tests of `weir-engine`
    /// have a `DecisionKind` of their own.
    pub fn new(decision: impl Display) -> Self {
        let kind = decision.to_string().parse().unwrap();
        let none = String::new;
        Self { kind, imports: none(), items: none(), configure: none(), decide: none() }
    }

    /// A `write` guest that allows everything, and asks for a sample every 20 ms.
    pub fn allowing() -> Self {
        Self::new(DecisionKind::Write).deciding(
            "(i32.store8 (i32.const 0) (i32.const 1)) (i64.store (i32.const 32) (i64.const 20))",
        )
    }

    /// A `write` guest that paces everything.
    pub fn throttling(bytes_per_second: u64) -> Self {
        Self::allowing().deciding(&format!(
            "(i32.store8 (i32.const 8) (i32.const 1)) (i64.store (i32.const 16) (i64.const {bytes_per_second}))"
        ))
    }

    /// A `write` guest that refuses everything. The message may hold WAT's escapes.
    pub fn rejecting(message: &str, bytes: usize) -> Self {
        Self::allowing().with(&format!("(data (i32.const 256) \"{message}\")")).deciding(&format!(
            "(i32.store8 (i32.const 8) (i32.const 2)) (i32.store8 (i32.const 16) (i32.const 3))
             (i32.store (i32.const 20) (i32.const 256)) (i32.store (i32.const 24) (i32.const {bytes}))"
        ))
    }

    /// A `write` guest that refuses the class `bulk`, which it knows by the length of its name.
    pub fn rejecting_bulk() -> Self {
        Self::rejecting("shed", 4).deciding(
            "(if (i32.ne (local.get 3) (i32.const 4)) (then (i32.store8 (i32.const 8) (i32.const 0))))",
        )
    }

    /// A `backoff` guest with one delay for all.
    pub fn delaying(ms: u64) -> Self {
        Self::new(DecisionKind::Backoff).deciding(&format!(
            "(i32.store8 (i32.const 0) (i32.const 1)) (i64.store (i32.const 8) (i64.const {ms}))"
        ))
    }

    /// For `backoff`: runs the instructions on attempt 13 alone, which no trial uses.
    pub fn on_attempt_13(self, instructions: &str) -> Self {
        self.deciding(&format!("(if (i32.eq (local.get 3) (i32.const 13)) (then {instructions}))"))
    }

    /// For `write`: runs the instructions on live inputs alone, since trials give the time as 0.
    pub fn once_live(self, instructions: &str) -> Self {
        self.deciding(&format!("(if (i64.ne (local.get 12) (i64.const 0)) (then {instructions}))"))
    }

    /// Adds instructions to `decide`.
    pub fn deciding(mut self, instructions: &str) -> Self {
        self.decide += instructions;
        self
    }

    /// Adds instructions to `configure`, whose answer is read from address 64.
    pub fn configuring(mut self, instructions: &str) -> Self {
        self.configure += instructions;
        self
    }

    /// Adds functions, memories, data or a start function.
    pub fn with(mut self, items: &str) -> Self {
        self.items += items;
        self
    }

    /// Makes each call write to every page of so many MiB, which costs little fuel and much time.
    pub fn touching(self, mebibytes: u32) -> Self {
        let (pages, end) = (mebibytes * 16, (17 << 16) + (mebibytes << 20));
        self.deciding("(call $touch)").with(&format!(
            "(func $touch (local $at i32)
               (if (i32.eq (memory.size) (i32.const 17)) (then (drop (memory.grow (i32.const {pages})))))
               (local.set $at (i32.const {start}))
               (loop $next
                 (i32.store8 (local.get $at) (i32.const 1))
                 (local.set $at (i32.add (local.get $at) (i32.const 4096)))
                 (br_if $next (i32.lt_u (local.get $at) (i32.const {end})))))",
            start = 17 << 16
        ))
    }

    /// Makes each call loop so many times, at about six units of fuel each.
    pub fn burning(self, rounds: u32) -> Self {
        self.deciding(&format!("(call $burn (i32.const {rounds}))")).with(
            "(func $burn (param $left i32)
               (loop $next (br_if $next (local.tee $left (i32.sub (local.get $left) (i32.const 1))))))",
        )
    }

    /// Adds tiny functions that are never called, each of which the compiler must still compile.
    pub fn padded(self, functions: usize) -> Self {
        let indices: String = (0..functions).map(|index| format!(" {index}")).collect();
        self.with(&"(func)".repeat(functions)).with(&format!("(elem declare func{indices})"))
    }

    pub fn importing(mut self, import: &str) -> Self {
        self.imports += import;
        self
    }

    /// Imports the host's log as `$log`.
    pub fn logging(self) -> Self {
        self.importing(r#"(import "weir:policy/log@1.1.0" "log" (func $log (param i32 i32 i32)))"#)
    }

    /// Imports `facts.get` as `$fact`, whose third argument is the address for its result.
    pub fn reading_facts(self) -> Self {
        self.importing(
            r#"(import "weir:policy/facts@1.1.0" "get" (func $fact (param i32 i32 i32)))"#,
        )
    }

    /// For `write`: imports three of the functions of `write-control`, under their own names.
    pub fn controlling(self) -> Self {
        [("sample-within", "i64"), ("throttle-writer", "i32 i32 i64"), ("state-limit", "i32 f64 f64")]
            .iter()
            .fold(self, |guest, (name, params)| {
                let local = name.replace('-', "_");
                guest.importing(&format!(
                    r#"(import "weir:policy/write-control@1.1.0" "{name}" (func ${local} (param {params})))"#
                ))
            })
    }

    /// A `backoff` guest whose delay is the fact's value, plus 1,000 if that is stale, or else 1.
    pub fn delaying_by_fact(name: &str) -> Self {
        Self::delaying(1).reading_facts().with(&format!(r#"(data (i32.const 256) "{name}")"#)).deciding(&format!(
            "(call $fact (i32.const 256) (i32.const {}) (i32.const 512))
             (if (i32.load8_u (i32.const 512)) (then (i64.store (i32.const 8) (i64.add
               (i64.trunc_f64_u (f64.load (i32.const 520)))
               (select (i64.const 1000) (i64.const 0) (i32.eq (i32.load8_u (i32.const 512)) (i32.const 1)))))))",
            name.len()
        ))
    }

    pub fn build(&self) -> Vec<u8> {
        let Self { kind, imports, items, configure, decide } = self;
        let params = match kind {
            DecisionKind::Write => "i32 i32 i32 i32 i32 i32 i32 i64 i32 i32 i32 i64 i64",
            DecisionKind::Backoff => {
                "i32 i32 i32 i32 i64 f32 f64 i64 i32 i64 i32 i32 i32 i32 i32 i64"
            }
            DecisionKind::Retention => "i32 i32 i32 i32 i32 i32 i64 i64 i64",
            // More than 16 values are passed in memory.
            _ => "i32",
        };
        let text = format!(
            r#"(module {imports}
                (memory (export "memory") 17)
                ;; Inputs all land at one address, since no guest here reads them from memory.
                (func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32) (i32.const 65536))
                (func $configure (export "weir:policy/{kind}@1.1.0#configure") (param i32 i32) (result i32)
                    {configure} (i32.const 64))
                (func $decide (export "weir:policy/{kind}@1.1.0#decide") (param {params}) (result i32)
                    {decide} (i32.const 0))
                {items})"#
        );
        let mut module = wat::parse_str(&text).unwrap_or_else(|error| panic!("{error}"));
        module.extend(interface_sections(kind.builtin()));
        module
    }
}

/// The custom sections in which a real module describes its WIT.
fn interface_sections(module: &[u8]) -> Vec<u8> {
    let (mut sections, mut at) = (Vec::new(), 8);
    while at < module.len() {
        let (size, body) = leb128(module, at + 1);
        if module[at] == 0 && module[leb128(module, body).1..].starts_with(b"component-type") {
            sections.extend(&module[at..body + size]);
        }
        at = body + size;
    }
    sections
}

/// The number, and where it ends.
fn leb128(bytes: &[u8], start: usize) -> (usize, usize) {
    let end = start + bytes[start..].iter().position(|byte| byte & 0x80 == 0).unwrap() + 1;
    let groups = bytes[start..end].iter().rev();
    (groups.fold(0, |value, byte| value << 7 | usize::from(byte & 0x7f)), end)
}
