//! The offsets here are those of docs/formats.md, written out again so that none can move unnoticed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tempfile::TempDir;

use super::PageVerdict::{Allow, Throttle};
use super::*;

fn reject(message: &str) -> PageVerdict {
    PageVerdict::Reject(message.to_owned())
}

fn by_class(classes: &[(&str, PageVerdict)]) -> SlotVerdicts {
    classes.iter().map(|(class, verdict)| ((*class).to_owned(), verdict.clone())).collect()
}

fn place() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run/verdicts");
    (folder, path)
}

fn slot_of(image: &[u8], class: &str) -> Option<usize> {
    let name = format!("{class:\0<32}");
    (0..32)
        .map(|index| 64 + 2176 * index)
        .find(|at| image.get(at + 8..at + 40) == Some(name.as_bytes()))
}

fn decode(image: &[u8], class: &str) -> Option<PageVerdict> {
    let slot = &image[slot_of(image, class)?..];
    if slot[0] == 0 {
        return Some(Allow);
    }
    let record = &slot[if slot[0] & 4 == 0 { 40 } else { 1080 }..];
    let end = 16 + usize::from(u16::from_le_bytes([record[6], record[7]]));
    assert_eq!(record[..4], crc32fast::hash(&record[4..end]).to_le_bytes());
    assert_eq!(record[4], slot[0] & 3);
    Some(match record[4] {
        1 => Throttle(u64::from_le_bytes(record[8..16].try_into().unwrap())),
        _ => reject(str::from_utf8(&record[16..end]).unwrap()),
    })
}

fn read(path: &Path, class: &str) -> Option<PageVerdict> {
    decode(&fs::read(path).ok()?, class)
}

fn heartbeat(path: &Path) -> Vec<u8> {
    fs::read(path).unwrap()[16..24].to_vec()
}

fn wait_until(condition: impl Fn() -> bool) {
    let start = weir_base::clock::now();
    while !condition() {
        assert!(weir_base::clock::now() - start < Duration::from_secs(60));
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[test]
fn a_new_page_is_as_documented_and_wholly_allocated() {
    let (_folder, path) = place();
    let classes = [("client", reject("é")), ("replication", Allow), ("bulk", Throttle(u64::MAX))];
    let _page = Page::open(&path, &by_class(&classes), 0x0102).unwrap();
    let image = fs::read(&path).unwrap();
    assert_eq!((image.len(), &image[..18]), (69_696, &b"WEIRPAGE\x01\0\0\0\0\0\0\0\x02\x01"[..]));
    for (class, verdict) in classes {
        assert_eq!(decode(&image, class), Some(verdict));
    }
    let file = path.metadata().unwrap();
    assert_eq!(file.mode() & 0o777, 0o644);
    assert!(file.blocks() * 512 >= file.len());
}

#[test]
fn a_long_message_is_cut_between_characters() {
    let (_folder, path) = place();
    let _page = Page::open(&path, &by_class(&[("client", reject(&"€".repeat(400)))]), 0).unwrap();
    assert_eq!(read(&path, "client"), Some(reject(&"€".repeat(341))));
}

#[test]
fn a_host_that_dies_after_any_byte_leaves_the_old_verdict_or_the_new() {
    let verdicts = [reject("one"), reject("a longer one"), Throttle(7), Allow, reject("")];
    let mut image = layout::empty(0);
    image[72..78].copy_from_slice(b"client");
    let mut old = Allow;
    for new in verdicts.iter().cycle().take(12) {
        let next = by_class(&[("client", new.clone())]);
        let mut slots = assign(&image, &next);
        let mut write = |at: usize, bytes: &[u8]| {
            for (offset, byte) in bytes.iter().enumerate() {
                image[at + offset] = *byte;
                let seen = decode(&image, "client").unwrap();
                assert!(seen == old || seen == *new, "{seen:?} between {old:?} and {new:?}");
            }
            Ok(())
        };
        post(&mut slots, &next, &mut write).unwrap();
        old = decode(&image, "client").unwrap();
        assert_eq!(old, *new);
    }
}

#[test]
fn a_restart_keeps_the_file_and_gives_no_slot_to_another_class() {
    let (_folder, path) = place();
    let mut before: Vec<(String, usize)> = Vec::new();
    let mut identity = None;
    const ALWAYS: [&str; 4] = ["client", "replication", FOLLOWERS_SLOT, ADMISSION_SLOT];
    for restart in 0..6 {
        let names = (0..14).map(|n| format!("c{restart}-{n}")).chain(ALWAYS.map(str::to_owned));
        let classes: SlotVerdicts = names.map(|name| (name.clone(), reject(&name))).collect();
        drop(Page::open(&path, &classes, 0).unwrap());

        let image = fs::read(&path).unwrap();
        let now = (path.metadata().unwrap().ino(), image[24..32].to_vec());
        assert_ne!(now.1, [0; 8]);
        assert_eq!(*identity.get_or_insert(now.clone()), now);
        let slots: Vec<_> = classes
            .iter()
            .map(|(name, _)| (name.clone(), slot_of(&image, name).unwrap()))
            .collect();
        for (name, slot) in &slots {
            assert_eq!(decode(&image, name), Some(reject(name)));
            assert!(before.iter().all(|(old, old_slot)| (old == name) == (old_slot == slot)));
        }
        let mut gone = before.iter().filter(|(old, _)| !ALWAYS.contains(&old.as_str()));
        assert!(gone.all(|(old, _)| slot_of(&image, old).is_none()));
        before = slots;
    }
}

#[test]
fn what_is_not_our_page_is_left_alone() {
    let (folder, path) = place();
    let classes = by_class(&[("client", Allow)]);
    let first = Page::open(&path, &classes, 0).unwrap();
    assert!(matches!(Page::open(&path, &classes, 0), Err(PageError::Taken)));
    drop(first);

    let other = folder.path().join("other");
    for (content, cause) in [
        (&b"data.dir: /data"[..], "not a verdict page"),
        (b"WEIRPAGE\x02\0\0\0", "format version 2"),
    ] {
        fs::write(&other, content).unwrap();
        assert!(Page::open(&other, &classes, 0).unwrap_err().to_string().contains(cause));
        assert_eq!(fs::read(&other).unwrap(), content);
    }
    let link = folder.path().join("link");
    std::os::unix::fs::symlink(&path, &link).unwrap();
    assert!(matches!(Page::open(&link, &classes, 0), Err(PageError::Foreign)));
}

#[test]
fn the_publisher_repairs_a_page_that_was_removed_truncated_or_overwritten() {
    let (_folder, path) = place();
    let publisher =
        Publisher::start(path.clone(), <_>::default(), Vec::new, || {}, || true).unwrap();
    let post = publisher.sender();
    let is_whole =
        || fs::read(&path).is_ok_and(|page| page.len() == BYTES && page.starts_with(b"WEIRPAGE"));
    let open = || File::options().write(true).open(&path).unwrap();
    let damages: [&dyn Fn(); 5] = [
        &|| {},
        &|| fs::remove_file(&path).unwrap(),
        &|| open().set_len(100).unwrap(),
        &|| open().set_len(3).unwrap(),
        &|| open().write_all_at(&[0xff; 5000], 0).unwrap(),
    ];
    for (rate, damage) in (1..).zip(damages) {
        damage();
        post(by_class(&[("client", Throttle(rate))]));
        wait_until(|| is_whole() && read(&path, "client") == Some(Throttle(rate)));
    }
    assert_eq!(publisher.fault(), None);
}

#[test]
fn a_page_that_others_can_write_is_refused() {
    let ((_folder, path), allowed) = (place(), by_class(&[("client", Allow)]));
    drop(Page::open(&path, &allowed, 0).unwrap());
    fs::set_permissions(&path, Permissions::from_mode(0o666)).unwrap();
    assert!(matches!(Page::open(&path, &allowed, 0), Err(PageError::Exposed)));
}

#[test]
fn the_heartbeat_stops_with_the_sampler() {
    let (_folder, path) = place();
    let is_sampling = Arc::new(AtomicBool::new(true));
    let asked = Arc::clone(&is_sampling);
    let is_asked = move || asked.load(Ordering::SeqCst);
    let publisher =
        Publisher::start(path.clone(), <_>::default(), Vec::new, || {}, is_asked).unwrap();
    let post = publisher.sender();
    // Each verdict is written in a round that also beats, if it may.
    let beat_after = |rate| {
        post(by_class(&[("client", Throttle(rate))]));
        wait_until(|| {
            fs::read(&path).is_ok_and(|page| page.len() == BYTES && page.starts_with(b"WEIRPAGE"))
                && read(&path, "client") == Some(Throttle(rate))
        });
        heartbeat(&path)
    };
    let first = beat_after(1);
    wait_until(|| heartbeat(&path) != first);

    is_sampling.store(false, Ordering::SeqCst);
    beat_after(2);
    let stopped = beat_after(3);
    let stopped_at = weir_base::clock::unix_ms();
    wait_until(|| weir_base::clock::unix_ms() > stopped_at + 20);
    beat_after(4);
    assert_eq!(beat_after(5), stopped);
}
