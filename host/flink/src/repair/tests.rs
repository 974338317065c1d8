//! Repairs of files built for one point each, compared byte for byte with the file that is meant.

use std::fs;

use tempfile::TempDir;

use super::*;
use crate::format::testing::Out;

struct Scene(TempDir);

/// A state's name, mode and elements. An element is its own bytes.
type Listed = (Vec<u8>, u8, Vec<Vec<u8>>);

impl Scene {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn at(&self, name: &str) -> Location {
        Location::from(self.0.path()).join(name)
    }

    /// Of the operator with the id of all ones.
    fn plan(&self, source: &Out, states: &[&str]) -> Result<Plan, String> {
        self.at("source/_metadata").write(&source.0).unwrap();
        let request = Request {
            source: self.at("source/_metadata"),
            destination: self.at("copy"),
            operators: vec!["01".repeat(16)],
            states: states.iter().map(|&state| state.to_owned()).collect(),
            share_files: false,
        };
        Plan::new(request).map_err(|error| error.to_string())
    }

    fn copy(&self, name: &str) -> Vec<u8> {
        fs::read(self.at("copy").join(name).path()).unwrap()
    }
}

fn no_keyed() -> Out {
    Out::default().u8(0)
}

fn one_subtask(handle: &Out, keyed: &Out) -> Out {
    Out::file(3, 1, 1).operator(1, 1).subtask(Some(handle), keyed)
}

fn one_state() -> Out {
    Out::default().u8(4).i32(1).state(b"s", 1, &[0])
}

/// The stream has the states in their order, and the tables in the reverse.
fn inline_handle(states: &[Listed]) -> Out {
    let (mut stream, mut tables) = (b"header".to_vec(), Vec::new());
    for (name, mode, elements) in states {
        let mut offsets = Vec::new();
        for element in elements {
            offsets.push(stream.len() as i64);
            stream.extend(element);
        }
        tables.push(Out::default().state(name, *mode, &offsets).0);
    }
    tables.reverse();
    let tables = Out::default().u8(4).i32(states.len() as i32).bytes(&tables.concat());
    tables.u8(1).string(b"name").i32(stream.len() as i32).bytes(&stream)
}

#[test]
fn a_copy_is_the_file_that_flink_would_have_written_without_those_states() {
    let mut rng = fastrand::Rng::with_seed(20);
    for _ in 0..100 {
        let names = ["a", "b", "c", "d"];
        let dropped = Vec::from_iter(names.into_iter().filter(|&it| it == "b" || rng.bool()));
        let mut elements =
            || Vec::from_iter((0..rng.usize(..4)).map(|_| vec![rng.u8(..); rng.usize(1..9)]));
        let mut subtask =
            || Vec::from_iter((0..).zip(names).map(|(at, it)| (it.into(), at % 3, elements())));
        let subtasks: [Vec<Listed>; 3] = [subtask(), subtask(), subtask()];
        let file = |without: &[&str]| {
            let kept = |states: &[Listed]| {
                let is_kept = |it: &&Listed| !without.iter().any(|name| name.as_bytes() == it.0);
                inline_handle(&Vec::from_iter(states.iter().filter(is_kept).cloned()))
            };
            // Another operator has states of the same names.
            let [first, second, others] = &subtasks;
            let file = Out::file(3, 1, 2)
                .operator(2, 1)
                .subtask(Some(&inline_handle(others)), &no_keyed());
            let file = file.operator(1, 2).subtask(Some(&kept(first)), &no_keyed());
            file.subtask(Some(&kept(second)), &no_keyed())
        };
        let scene = Scene::new();
        scene.plan(&file(&[]), &dropped).unwrap().apply().unwrap();
        assert_eq!(scene.copy("_metadata"), file(&dropped).0);
    }
}

#[test]
fn files_are_copied_and_a_url_then_names_the_copy() {
    let scene = Scene::new();
    let keyed = |file: &Location| {
        let url = format!("file:{file}");
        Out::default().u8(3).i32(0).i32(0).u8(2).i64(5).string(url.as_bytes())
    };
    let relative = |tables: Out| tables.u8(6).string(b"list").i64(4);
    let source = one_subtask(&relative(one_state()), &keyed(&scene.at("shared/1.sst")));
    scene.at("source/list").write(b"list").unwrap();
    scene.at("shared/1.sst").write(b"key").unwrap();
    assert!(scene.plan(&source, &["s"]).unwrap_err().contains("has 3 of 5 bytes"));

    scene.at("shared/1.sst").write(b"keyed").unwrap();
    scene.plan(&source, &["s"]).unwrap().apply().unwrap();
    let expected =
        one_subtask(&relative(Out::default().u8(4).i32(0)), &keyed(&scene.at("copy/1.sst")));
    assert_eq!(
        ["_metadata", "list", "1.sst"].map(|it| scene.copy(it)),
        [&expected.0[..], b"list", b"keyed"]
    );
}

#[test]
fn the_files_of_a_dropped_operator_are_not_needed() {
    let (scene, kept) = (Scene::new(), one_state().inline_stream(9));
    let lost = one_state().u8(6).string(b"lost").i64(4);
    let source = Out::file(3, 1, 2).operator(1, 1).subtask(Some(&lost), &no_keyed());
    let with_kept = |file: Out| file.operator(2, 1).subtask(Some(&kept), &no_keyed());
    scene.plan(&with_kept(source), &[]).unwrap().apply().unwrap();
    assert_eq!(scene.copy("_metadata"), with_kept(Out::file(3, 1, 1)).0);
}

#[test]
fn a_source_that_changes_after_the_plan_leaves_no_copy() {
    let scene = Scene::new();
    let source = |keyed: &[u8]| {
        let keyed = Out::default().u8(3).i32(0).i32(0).u8(1).string(b"").i32(3).bytes(keyed);
        one_subtask(&one_state().u8(6).string(b"list").i64(4), &keyed)
    };
    scene.at("source/list").write(b"list").unwrap();
    let plan = scene.plan(&source(b"old"), &["s"]).unwrap();
    scene.at("source/_metadata").write(&source(b"new").0).unwrap();
    assert!(plan.apply().unwrap_err().to_string().contains("the source changed meanwhile"));
    assert_eq!(scene.at("copy").names().unwrap(), [""; 0]);
}

#[test]
fn what_cannot_be_shown_to_be_safe_is_refused() {
    let plain = |handle: Out| one_subtask(&handle, &no_keyed());
    let relative = |path: &[u8]| plain(one_state().u8(6).string(path).i64(1));
    let interleaved = Out::default().u8(4).i32(2).state(b"t", 0, &[0, 6]).state(b"s", 0, &[4, 8]);
    let changes = Out::default().u8(9).i32(0).i32(1).i64(0).i64(1).i32(0).string(b"id");
    let raw = Out::file(3, 1, 1).operator(1, 1).i32(0).i32(0).i32(1).bytes(&one_state().u8(0).0);
    for (source, cause) in [
        (plain(interleaved.inline_stream(10)), "overlap at offset"),
        (relative(b"../secret"), "`../secret` is no name for a state file"),
        (relative(b"/etc/hostname"), "no name for a state file"),
        (relative(b"_metadata"), "no name for a state file"),
        (plain(one_state().u8(2).i64(1).string(b"hdfs://name/x")), "add `--share-files`"),
        (one_subtask(&one_state().u8(0), &changes), "changelog state backend"),
        (raw.bytes(&[0; 10]), "`s` is raw state"),
    ] {
        let error = Scene::new().plan(&source, &["s"]).unwrap_err();
        assert!(error.contains(cause), "no `{cause}` in `{error}`");
    }
}

#[test]
fn a_damaged_source_is_refused_or_gives_a_copy_that_reads() {
    let (scene, mut rng) = (Scene::new(), fastrand::Rng::with_seed(21));
    let state = |name: &str, mode| (name.into(), mode, vec![vec![7; 3]; 2]);
    let whole =
        one_subtask(&inline_handle(&[state("a", 0), state("s", 1), state("z", 2)]), &no_keyed());
    let mut planned = 0;
    for _ in 0..300 {
        let mut source = whole.clone();
        source.0[rng.usize(..whole.0.len())] = [0, 1, 9, 255][rng.usize(..4)];
        let Ok(plan) = scene.plan(&source, &["s"]) else { continue };
        assert!(plan.after.states().all(|(_, state)| state.name != "s"));
        planned += 1;
    }
    assert!((50..280).contains(&planned), "{planned} were planned");
}

#[test]
fn an_id_follows_from_a_uid_as_in_flink() {
    assert_eq!(selection::id_of_uid("holder-uid"), "996b6a87ee8aaf9605e65217f0f9304b");
}

#[test]
fn no_file_is_ever_replaced() {
    let scene = Scene::new();
    scene.at("taken").write(b"old").unwrap();
    let error = destination::create(&scene.at("taken"), 0).err().unwrap();
    assert_eq!(error.kind(), io::ErrorKind::AlreadyExists);
}
