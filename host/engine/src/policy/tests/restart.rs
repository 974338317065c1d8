//! Restarts, with and without the machine code of the last run.

use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::policy::{cache, manifest};
use crate::sandbox::Digest;

#[test]
fn machine_code_is_used_only_if_it_is_whole_private_and_of_that_module() {
    let mut host = TestHost::new();
    let [first, second] = [1, 2].map(|ms| Guest::delaying(ms).build());
    host.put("backoff.wasm", &first);
    host.put("backoff.wasm", &second);
    let digests = [&first, &second].map(|module| Digest::of(module));
    let [other, file] = digests.each_ref().map(|digest| {
        host.root.path().join("state").join(cache::name(DecisionKind::Backoff, digest))
    });
    let state = host.policies.context.state.clone();
    let is_used =
        || !manifest::load_module(&state, DecisionKind::Backoff, &digests[1]).is_compiling();
    assert!(is_used());

    let good = fs::read(&file).unwrap();
    let mut flipped = good.clone();
    *flipped.last_mut().unwrap() ^= 1;
    for bad in [flipped, fs::read(other).unwrap(), good[..20].to_vec()] {
        fs::write(&file, bad).unwrap();
        assert!(!is_used());
    }
    fs::write(&file, good).unwrap();
    fs::set_permissions(&file, PermissionsExt::from_mode(0o660)).unwrap();
    assert!(!is_used());

    host.restart();
    host.advance(0);
    assert_eq!(host.delay(0), 2);
    assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o777, 0o600);
}

/// Restarts with no machine code, and does not wait for the compiler.
fn restart_compiling(host: &mut TestHost) {
    host.policies.context.state.release();
    fs::remove_dir_all(host.state_file(cache::FOLDER)).unwrap();
    let state = StateDir::open(&host.root.path().join("state"), &[]).unwrap();
    let sources = PolicySources::new(Some(host.file("")), state);
    host.policies = Policies::load_within(&parse(&[]), sources, Duration::ZERO).unwrap();
}

#[test]
fn the_fallback_answers_while_a_module_of_the_last_run_is_compiled() {
    let mut host = TestHost::new();
    let module = Guest::delaying(1).padded(2000).build();
    host.put("backoff.wasm", &module);
    host.put("retention.wasm", &Guest::new(DecisionKind::Retention).padded(2001).build());
    restart_compiling(&mut host);

    let status = host.status();
    assert_eq!((host.delay(0), status.source), (BUILTIN, Source::Builtin));
    assert_eq!(status.compiling, Some(Digest::of(&module).to_string()));
    let retention = host.policies.get::<Retention>();
    assert!(retention.decide(&retention::Input::default()).is_err());

    host.set(&[("client.writer.kv-backpressure.max-throttle", "4s")]).unwrap();
    assert_eq!((host.delay(0), host.status().compiling), (1, None));
    assert!(retention.decide(&retention::Input::default()).is_ok());
}

#[test]
fn the_builtin_does_not_stand_in_for_a_first_retention_file_that_is_compiling() {
    let host = TestHost::new();
    let module = Guest::new(DecisionKind::Retention).padded(2000).build();
    fs::write(host.file("retention.wasm"), module).unwrap();
    let sources = PolicySources::new(Some(host.file("")), StateDir::default());
    let policies = Policies::load_within(&parse(&[]), sources, Duration::ZERO).unwrap();
    let refusal = policies.get::<Retention>().decide(&retention::Input::default()).unwrap_err();
    assert!(refusal.to_string().contains("not compiled yet"));
}
