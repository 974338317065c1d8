//! The reader on files built for one point each. The end-to-end tests compare it with Flink's own.

use std::fs;
use std::io::{self, Cursor};

use super::testing::{Out, fixture};
use super::*;

fn out() -> Out {
    Out::default()
}

fn report(file: &Out) -> Report {
    fuzz(&file.0);
    parse(Cursor::new(&file.0), file.0.len() as u64, None).unwrap()
}

fn refusal(bytes: &[u8]) -> ReadError {
    parse(Cursor::new(bytes), bytes.len() as u64, None).unwrap_err()
}

fn with_states(handle: &Out) -> Out {
    Out::file(3, 1, 1).operator(1, 1).subtask(Some(handle), &out().u8(0))
}

fn with_keyed(handle: &Out) -> Out {
    Out::file(3, 1, 1).operator(1, 1).subtask(None, handle)
}

fn sample(name: &str) -> Vec<u8> {
    fs::read(fixture(name).join("_metadata")).unwrap()
}

fn share(bytes: usize, inline_bytes: u64, referenced_bytes: u64) -> Share {
    Share { bytes: bytes as u64, inline_bytes, referenced_bytes }
}

fn assert_keyed(handle: &Out, inline: u64, referenced: u64) {
    let report = report(&with_keyed(handle));
    let expected = share(handle.0.len(), inline, referenced);
    assert_eq!(report.operators[0].keyed, expected, "code {}", handle.0[0]);
    assert_eq!(report.trailing_bytes, 0);
}

#[test]
fn two_hundred_longs_are_1600_bytes_inline_in_files_and_in_merged_files() {
    for (name, inline, referenced) in [
        ("v6-flink2.3.0-union-checkpoint", 1600, 0),
        ("v6-flink2.3.0-union-files-checkpoint", 0, 1600),
        ("v6-flink2.3.0-merging-checkpoint", 0, 1600),
    ] {
        let report = report(&Out(sample(name)));
        let (_, state) = report.states().find(|(_, state)| state.name == "union-offsets").unwrap();
        let table = 2 * (7 + "union-offsets".len()) + 8 * 200;
        assert_eq!(state.share, share(table + inline as usize, inline, referenced), "{name}");
    }
}

#[test]
fn data_is_shared_out_in_stream_order_not_table_order() {
    let tables =
        out().u8(4).i32(3).state(b"b", 0, &[70, 80]).state(b"e", 0, &[]).state(b"a", 2, &[10]);
    let operator = &report(&with_states(&tables.inline_stream(100))).operators[0];
    let states: Vec<_> = operator.states.iter().map(|s| (&*s.name, s.elements, s.share)).collect();
    assert_eq!(
        states,
        [("a", 1, share(76, 60, 0)), ("b", 2, share(54, 30, 0)), ("e", 0, share(8, 0, 0))]
    );
    assert_eq!(operator.overhead.inline_bytes, 10);
}

#[test]
fn offsets_outside_the_stream_attribute_no_more_than_it_holds() {
    let tables = out().u8(4).i32(2).state(b"a", 0, &[-5]).state(b"b", 0, &[i64::MAX]);
    assert_eq!(report(&with_states(&tables.inline_stream(100))).total().inline_bytes, 100);
}

#[test]
fn a_subtask_receives_its_own_entry_and_everyones_union_state() {
    let restore = |mode| {
        let handle = out().u8(4).i32(1).state(b"s", mode, &[0; 100]).inline_stream(5000);
        let file = (0..4).fold(Out::file(3, 1, 1).operator(1, 4), |file, _| {
            file.subtask(Some(&handle), &out().u8(0))
        });
        report(&file).operators[0].restore_bytes
    };
    let (table, stream, framing) = (8 + 800, 11 + 5000, 27);
    assert_eq!(restore(0), table + stream + framing);
    assert_eq!(restore(2), table + stream + framing);
    assert_eq!(restore(1), 4 * (table + stream) + framing);
}

#[test]
fn every_stream_code_is_read() {
    for (stream, inline, referenced) in [
        (out().u8(0), 0, 0),
        (out().inline_stream(7), 7, 0),
        (out().file_stream(70), 0, 70),
        (out().u8(3).i32(0).i32(2).i64(0).i64(1).file_stream(71), 0, 71),
        (out().u8(6).string(b"relative").i64(72), 0, 72),
        (out().u8(15).i64(1000).i64(73).i32(1).string(b"merged").string(b"id"), 0, 73),
        (out().u8(16), 0, 0),
    ] {
        let handle = out().u8(3).i32(0).i32(0).bytes(&stream.0);
        assert_keyed(&handle, inline, referenced);
    }
}

#[test]
fn every_keyed_code_is_read() {
    let range = |out: Out| out.i32(0).i32(1);
    let full = |code| range(out().u8(code)).i64(0).inline_stream(5);
    let files = |out: Out| {
        let out = out.inline_stream(5).i32(1).string(b"1.sst").file_stream(100);
        out.i32(1).string(b"MANIFEST").file_stream(10)
    };
    let incremental = |code| range(out().u8(code).i64(1).string(b"backend"));
    let inline_changes = range(out().u8(9)).i64(0).i64(1).i32(1).i32(0).blob(9).string(b"id");
    let changes =
        |code| range(out().u8(code)).i32(1).i64(0).file_stream(30).i64(30).i64(30).string(b"id");
    let changelog = |code| {
        range(out().u8(code)).i64(0).i32(1).bytes(&full(3).0).i32(1).bytes(&inline_changes.0).i64(1)
    };
    for (handle, inline, referenced) in [
        (full(3), 5, 0),
        (full(7), 5, 0),
        (full(12).string(b"id"), 5, 0),
        (files(incremental(5)), 5, 110),
        (files(incremental(11).i64(0)).string(b"id"), 5, 110),
        (changelog(8).string(b"id"), 14, 0),
        (changelog(14).i64(2).string(b"id"), 14, 0),
        (inline_changes.clone(), 9, 0),
        (changes(10), 0, 30),
        (changes(13).string(b"filesystem"), 0, 30),
    ] {
        assert_keyed(&handle, inline, referenced);
    }
}

#[test]
fn every_channel_code_is_read_and_a_shared_file_counts_once() {
    let plain = |code| out().u8(code).i32(0).i32(0).i32(0).i32(1).i64(0).i64(40).file_stream(80);
    let merged = |code| out().u8(code).i32(0).i64(6).inline_stream(6).blob(20);
    let (inputs, outputs) = (plain(1).bytes(&merged(3).0), plain(2).bytes(&merged(4).0));
    let subtask =
        Out::file(6, 1, 1).string(b"").string(b"").operator(1, 1).i32(0).i32(0).i32(0).u8(0).u8(0);
    let file = |inputs: &Out| {
        let channels = subtask.clone().i32(2).bytes(&inputs.0).i32(2).bytes(&outputs.0);
        channels.bytes(&[0xac, 0xed, 0, 5, 0x70])
    };
    assert_eq!(report(&file(&inputs)).operators[0].channel, share(2 * inputs.0.len(), 12, 80));
    let error = refusal(&file(&outputs).0).to_string();
    assert!(error.starts_with("channel handle code 2 at offset 75 "));
}

#[test]
fn master_states_and_trailing_bytes_are_attributed() {
    let header = out().i32(0x4960_672d).i32(3).i64(1);
    let master = header.i32(1).bytes(&[0xc9, 0x6b, 0x16, 0x96]).blob(30);
    let report = report(&master.i32(0).bytes(b"extra"));
    assert_eq!((report.master_states, report.master_bytes, report.trailing_bytes), (1, 38, 5));
}

#[test]
fn names_are_modified_utf8() {
    let name = [&b"a\xc0\x80"[..], "é€".as_bytes(), b"\xed\xa0\xbd\xed\xb8\x80\xff"].concat();
    let report = report(&with_states(&out().u8(4).i32(1).state(&name, 0, &[]).u8(0)));
    assert_eq!(report.operators[0].states[0].name, "a\0é€😀\u{fffd}");
}

#[test]
fn the_properties_say_what_kind_it_is() {
    let kind = |name| report(&Out(sample(name))).kind;
    assert_eq!(kind("v4-flink1.20.5-union-checkpoint"), Some(Kind::Checkpoint));
    assert_eq!(kind("v6-flink2.3.0-union-growth-savepoint-0"), Some(Kind::Savepoint));
    assert_eq!(kind("v3-handmade-old-keyed-codes"), None);

    let unfamiliar = report(&Out::file(4, 1, 0).bytes(&[0xac, 0xed, 0, 5, 0x75, 1, 2]));
    assert_eq!((unfamiliar.kind, unfamiliar.properties_bytes), (None, 7));
}

#[test]
fn each_refusal_names_its_cause_and_offset() {
    let legacy =
        Out::file(2, 1, 1).bytes(&[1; 16]).i32(1).i32(1).i32(1).i32(1).i32(0).i64(0).i32(1);
    let nested = (0..100).fold(out(), |out, _| out.u8(3).i32(0).i32(0));
    let nested_keyed = (0..100).fold(out(), |out, _| out.u8(8).i64(0).i64(0).i32(1));
    let finished = Out::file(3, 1, 1).bytes(&[1; 16]).i32(1).i32(1).inline_stream(1).i32(-1);
    for (file, message) in [
        (out(), "cut short: it ends at offset 0"),
        (
            out().bytes(b"{}"),
            "not Flink checkpoint metadata: the magic number 4960672d is missing at offset 0",
        ),
        (Out::file(1, 1, 0), "format version 1 at offset 4 is from Flink 1.2"),
        (Out::file(7, 1, 0), "format version 7 at offset 4 has two incompatible drafts"),
        (Out::file(8, 1, 0), "format version 8 at offset 4 is unknown"),
        (Out::file(3, -1, 0), "checkpoint id -1 at offset 8"),
        (Out::file(3, 1, -1), "count -1 at offset 20"),
        (Out::file(3, 1, i32::MAX), "it ends at offset 24, but the field at offset 20 needs more"),
        (Out::file(4, 1, 0).i32(0), "properties header 0 at offset 24"),
        (legacy, "legacy state at offset 68"),
        (finished, "subtask count -1 at offset 60"),
        (with_keyed(&out().u8(99)), "keyed handle code 99 at offset 65"),
        (with_states(&out().u8(5)), "operator handle code 5 at offset 61"),
        (with_states(&out().u8(4).i32(0).u8(4)), "stream handle code 4 at offset 66"),
        (with_states(&out().u8(4).i32(1).state(b"s", 3, &[])), "state mode 3 at offset 69"),
        (with_keyed(&nested), "limit of 16 nested handles"),
        (with_keyed(&nested_keyed), "limit of 16 nested handles"),
    ] {
        let error = refusal(&file.0).to_string();
        assert!(error.contains(message), "no `{message}` in `{error}`");
    }
}

#[test]
fn tables_are_bounded() {
    let names = |count: i32, width: usize| {
        let name = |n| format!("{n:0width$}");
        let add = |out: Out, n| out.state(name(n).as_bytes(), 0, &[]);
        with_states(&(0..count).fold(out().u8(4).i32(count), add).u8(0))
    };
    let operators = (0..50_001).fold(Out::file(3, 1, 50_001), |file, _| file.operator(1, 0));
    assert!(refusal(&names(100_001, 1).0).to_string().contains("100000 named states"));
    assert!(refusal(&names(100, 60_000).0).to_string().contains("4194304 bytes of names"));
    assert!(refusal(&operators.0).to_string().contains("50000 operators"));
}

#[test]
fn a_file_truncated_anywhere_is_refused_as_such_even_in_its_properties() {
    let checkpoint = sample("v6-flink2.3.0-union-files-checkpoint");
    let savepoint = sample("v6-flink2.3.0-union-growth-savepoint-0");
    for (whole, from) in [(&checkpoint, 0), (&savepoint, savepoint.len() - 800)] {
        for length in from..whole.len() {
            let error = refusal(&whole[..length]);
            assert!(error.is_truncated(), "at {length}: {error}");
            assert!(read_stream(&whole[..length]).unwrap_err().is_truncated(), "at {length}");
        }
    }
    let shrunk = parse(Cursor::new(&checkpoint[..100]), checkpoint.len() as u64, None);
    assert!(shrunk.unwrap_err().is_truncated());
}

#[test]
fn short_reads_give_the_same_report() {
    struct Trickle<'a>(Cursor<&'a [u8]>, fastrand::Rng);
    impl Read for Trickle<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            let length = buffer.len().min(self.1.usize(1..50));
            self.0.read(&mut buffer[..length])
        }
    }
    impl Seek for Trickle<'_> {
        fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
            self.0.seek(to)
        }
    }
    let file = Out(sample("v6-flink2.3.0-rocksdb-checkpoint"));
    let trickle = Trickle(Cursor::new(&file.0), fastrand::Rng::with_seed(1));
    assert_eq!(parse(trickle, file.0.len() as u64, None).unwrap(), report(&file));
}

#[test]
fn mutated_files_are_refused_or_accounted_for() {
    let mut rng = fastrand::Rng::with_seed(7);
    let (mut accepted, mut refused) = (0, 0);
    for name in [
        "v3-handmade-old-keyed-codes",
        "v5-flink2.0.2-unaligned-checkpoint",
        "v6-flink2.3.0-finished-checkpoint",
        "v6-flink2.3.0-merging-checkpoint",
        "v6-flink2.3.0-rocksdb-checkpoint",
        "v6-flink2.3.0-unaligned-checkpoint",
        "v6-flink2.3.0-union-files-checkpoint",
    ] {
        let original = sample(name);
        for _ in 0..3000 {
            let mut file = original.clone();
            for _ in 0..rng.usize(1..6) {
                let at = rng.usize(..file.len() - 4);
                match rng.u8(..5) {
                    0 => file[at] = rng.u8(..),
                    1 => file[at] = rng.u8(..18),
                    2 => file[at..at + 4].copy_from_slice(
                        &[i32::MAX, i32::MIN, -1, 0][rng.usize(..4)].to_be_bytes(),
                    ),
                    3 => drop(file.remove(at)),
                    _ => file.insert(at, rng.u8(..18)),
                }
            }
            fuzz(&file);
            match parse(Cursor::new(&file), file.len() as u64, None) {
                Ok(_) => accepted += 1,
                Err(error) if error.to_string().contains("offset ") => refused += 1,
                Err(error) => panic!("no offset in `{error}`"),
            }
        }
    }
    assert!(accepted > 1000 && refused > 1000, "{accepted} accepted, {refused} refused");
}
