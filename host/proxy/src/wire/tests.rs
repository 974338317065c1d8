use weir_zookeeper::size;

use super::header::{ReplyHeader, RequestHeader};
use super::ops::{KEPT_PATH, Op, OpKind, OpReader};
use super::testing::*;
use super::{header, *};

fn length(body: &Body) -> u64 {
    int_at(&body.request(1), 0).unwrap() as u64
}

/// The operations of `body`, when it comes `piece` bytes at a time.
fn ops_in_pieces(body: &Body, piece: usize) -> (Vec<Op>, bool) {
    let (mut reader, mut ops, mut waiting) = (OpReader::default(), Vec::new(), Vec::new());
    reader.start(body.0);
    for piece in body.1.chunks(piece) {
        waiting.extend_from_slice(piece);
        let mut input = waiting.as_slice();
        while let Some(op) = reader.next_op(&mut input) {
            ops.push(Op::default());
            ops.last_mut().unwrap().copy_from(op);
        }
        assert!(input.len() < 9, "{} bytes are held back", input.len());
        waiting = input.to_vec();
    }
    (ops, reader.is_finished())
}

#[test]
fn lengths_are_those_that_a_server_checks() {
    assert_eq!((length(&set_data("/abcd", 10)), size::set_data("/abcd", 10)), (35, 35));
    assert_eq!(length(&create(opcode::CREATE, "/abcd", 10, 0)), 62);
    assert_eq!(length(&create(opcode::CREATE_TTL, "/abcd", 10, 5)), 70);
    let laketable = "/fluss-cluster-01/tabletservers/tables/42/laketable";
    assert_eq!(size::set_data(laketable, 1_048_525), 1_048_596);
    assert_eq!(size::set_data(laketable, 1_048_504), size::DEFAULT_LIMIT);
    assert_eq!(size::get_data_reply(1_048_487), size::DEFAULT_LIMIT);
    assert_eq!(size::children_reply(149_793 * size::field(24)), 4_194_292);
    assert_eq!(size::transaction_ceiling(size::DEFAULT_LIMIT), 2_097_150);
    assert_eq!(size::set_data("/a", u64::MAX), u64::MAX);
}

#[test]
fn a_multi_reads_alike_in_pieces_of_any_size() {
    let body = multi([
        check("/abcd"),
        set_data("/abcd", 10),
        create(opcode::CREATE, "/abcd", 10, 3),
        delete("/abcd"),
        create(opcode::CREATE_TTL, "/ttl", 0, 5),
    ]);
    let (ops, finished) = ops_in_pieces(&body, usize::MAX);
    assert!(finished);
    let seen: Vec<_> = ops.iter().map(|op| (op.kind, op.wire_bytes, op.result_bytes())).collect();
    let expected = [
        (OpKind::Check, 22, 0),
        (OpKind::SetData, 36, 68),
        (OpKind::Create, 63, 19),
        (OpKind::Delete, 22, 0),
        (OpKind::CreateTtl, 60, 76),
    ];
    assert_eq!(seen, expected);
    assert_eq!(ops.iter().position(Op::is_ephemeral), Some(2));
    for piece in 1..40 {
        let (again, finished) = ops_in_pieces(&body, piece);
        assert!(finished && again == ops, "in pieces of {piece}");
    }
}

#[test]
fn a_long_path_is_cut_but_counted() {
    let (ops, finished) = ops_in_pieces(&set_data(&"/p".repeat(50_000), 3), 1000);
    assert!(finished);
    assert_eq!((ops[0].path.len(), ops[0].path_bytes, ops[0].data_bytes), (KEPT_PATH, 100_000, 3));
}

#[test]
fn unknown_operations_and_impossible_lengths_do_not_finish() {
    let unknown = multi([set_data("/a", 1), Body(77, vec![0; 30])]);
    let negative = Body(opcode::SET_DATA, [(-2i32).to_be_bytes(); 4].concat());
    let mut short = create(opcode::CREATE, "/a", 5, 0);
    short.1.pop();
    for body in [unknown, negative, short] {
        assert!(!ops_in_pieces(&body, 7).1);
    }
}

#[test]
fn a_failed_multi_has_the_form_that_a_server_gives_it() {
    let frame = build::failed_multi(ReplyHeader { xid: 5, zxid: 9, code: -8 }, 3, 1);
    assert_eq!(int_at(&frame, 0), Some(size::failed_multi_reply(3) as i32));
    assert_eq!(ReplyHeader::read(&frame), Some(ReplyHeader { xid: 5, zxid: 9, code: 0 }));
    let body: String = frame[ReplyHeader::END..].iter().map(|b| format!("{b:02x}")).collect();
    let expected = "ffffffff 00 00000000 00000000  ffffffff 00 fffffff8 fffffff8 \
                    ffffffff 00 fffffffe fffffffe  ffffffff 01 ffffffff";
    assert_eq!(body, expected.replace(' ', ""));
    assert!(!header::multi_committed(&frame));
}

#[test]
fn the_stand_in_is_an_exists_of_the_root_with_no_watch() {
    let frame = build::stand_in(42);
    assert_eq!(frame, read(opcode::EXISTS, "/").request(42));
    assert_eq!(RequestHeader::read(&frame), Some(RequestHeader { xid: 42, opcode: 3 }));
    assert_eq!(header::leading_path(&frame), Some(&b"/"[..]));
}

#[test]
fn handshakes_give_the_session_and_its_timeout() {
    assert_eq!((connect(0).len(), connected().len()), (49, 41));
    assert_eq!([0, 7].map(|id| header::resumes_session(&connect(id))), [false, true]);
    assert_eq!(header::granted_timeout(&connected()), Some(std::time::Duration::from_secs(30)));
}
