//! `weir run` as a process, and the commands that find it.

mod metrics;

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Disk, Http, Process, Weir, run, wait_until, weir, weir_command};

#[test]
fn with_no_config_it_guards_this_folder_and_status_finds_it() {
    let home = tempfile::tempdir().unwrap();
    let folder = home.path().canonicalize().unwrap();
    let command = || {
        let mut command = weir_command();
        command.env_remove("XDG_STATE_HOME").env("HOME", &folder).current_dir(&folder);
        command
    };
    run(command().arg("status")).fails_with("no host answers").says("weir run");

    let mut host = command();
    host.args(["run", "--listen", "127.0.0.1:0"]).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut host = Process::spawn(&mut host);
    let banner: Vec<_> = host.lines().take_while(|line| !line.contains("Ctrl-C")).collect();
    let status = run(command().arg("status"));
    let change = run(command().args(["config", "set", "server.data-disk.check-interval=5s"]));

    let (banner, folder) = (banner.join("\n"), folder.to_str().unwrap());
    assert!(banner.contains(&format!("{folder} on ")), "{banner}");
    assert!(banner.contains(&format!("{folder}/.local/state/weir")), "{banner}");
    assert!(banner.contains("http://127.0.0.1:"), "{banner}");
    status.success().says(folder);
    change.success();
}

#[test]
fn a_hangup_does_not_stop_a_service() {
    let weir = Weir::new().start();
    weir.signal(Signal::HUP);
    weir.wait_for_log("SIGHUP is ignored");
    assert_eq!(weir.get("/healthz").status, 200);
}

#[test]
fn the_working_folder_stands_in_with_a_warning_until_the_file_names_a_data_folder() {
    let weir = Weir::new().config("weir.server-id: 1\ndata.dir: \"\"\n").start();
    assert_eq!(weir.status()["disk"]["volumes"].as_array().unwrap().len(), 1);
    weir.wait_for_log("names no data folder");
    weir.write_config("weir.server-id: 1\ndata.dir: /elsewhere\n");
    weir.wait_for_status("the change", |s| s["settings"]["needs_restart"] == json!(["data.dir"]));
}

#[test]
fn a_signal_stops_it_cleanly_after_the_request_in_hand() {
    let mut weir = Weir::new();
    for signal in [Signal::TERM, Signal::INT] {
        weir.restart();
        let _idle = TcpStream::connect(weir.address()).unwrap();
        let mut caller = TcpStream::connect(weir.address()).unwrap();
        let body = r#"{"class": "replication"}"#;
        let head = format!("Expect: 100-continue\r\nContent-Length: {}", body.len());
        write!(caller, "POST /v1/write HTTP/1.1\r\n{head}\r\n\r\n").unwrap();
        caller.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();

        let stops = weir.log().matches("stopping").count();
        weir.signal(signal);
        wait_until("the stop", || weir.log().matches("stopping").count() > stops);
        caller.write_all(body.as_bytes()).unwrap();
        let mut reply = String::new();
        caller.read_to_string(&mut reply).unwrap();
        assert!(reply.contains(r#"{"verdict":"allow"}"#), "{reply}");
        weir.wait().success();
        assert!(!weir.state_dir().join("weir.sock").exists());
    }
}

#[test]
fn a_second_host_takes_neither_the_state_folder_nor_the_port() {
    let first = Weir::new().start();
    let mut second = Weir::new().state_in(first.state_dir());
    second.try_start().unwrap_err().fails_with("another Weir is using the state folder");
    let mut third = Weir::new().listen(first.address());
    third.try_start().unwrap_err().fails_with(first.address()).says("--listen");
    first.cli(["status"]).success();
}

#[test]
fn commands_find_a_host_whose_socket_file_cannot_be_made() {
    let Some(disk) = Disk::new(1 << 20) else { return };
    let state_dir = disk.path().join("state");
    fs::create_dir(disk.outside().join("state")).unwrap();
    let reach = |weir: Weir| {
        let weir = weir.start();
        assert!(weir.started()["socket"].as_str().unwrap().starts_with('@'));
        assert!(weir.cli(["status", "--json"]).success().json()["disk"].is_object());
    };

    disk.use_up_inodes();
    reach(Weir::new().seeing(&disk).state_in(&state_dir));
    disk.free();
    disk.remount("ro");
    reach(Weir::new().seeing(&disk).state_in(&state_dir));
    reach(Weir::new().seeing(&disk).state_in(disk.path().join("never-made")));

    let weir = Weir::new();
    let long = weir.path(&"long".repeat(40));
    reach(weir.state_in(long));
}

#[test]
fn logs_can_be_json_and_a_reader_may_leave() {
    let weir = Weir::new().config("weir.log.format: json");
    let mut command = weir.command();
    command.args(["run", "--config", "server.yaml", "--listen", "127.0.0.1:0"]);
    let mut host = Process::spawn(command.stdout(closed_pipe()).stderr(Stdio::piped()));
    let log = BufReader::new(host.0.stderr.take().unwrap()).lines();
    let mut log = log.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap_or_default());
    let serving = log.find(|line| line.is_null() || line["message"] == "serving");
    drop(log);
    let change = weir.cli(["config", "set", "server.data-disk.check-interval=5s"]);
    let status = weir.command().arg("status").stdout(closed_pipe()).status().unwrap();

    assert_eq!(serving.unwrap()["level"], "INFO");
    change.success();
    assert!(status.success());
}

#[test]
fn a_log_that_nobody_reads_does_not_stop_the_guarding() {
    let Some(disk) = Disk::new(16 << 20) else { return };
    let (_unread, mut log) = std::io::pipe().unwrap();
    rustix::io::ioctl_fionbio(&log, true).unwrap();
    while log.write(&[b'.'; 4096]).is_ok() {}
    rustix::io::ioctl_fionbio(&log, false).unwrap();

    let weir = Weir::new().seeing(&disk);
    let mut command = weir.command();
    command.args(["run", "--json", "--listen", "127.0.0.1:0", "--data-dir"]).arg(disk.path());
    let mut host = Process::spawn(command.stdout(Stdio::piped()).stderr(log));
    let started: Value = serde_json::from_str(&host.lines().next().unwrap()).unwrap();
    let http = Http::new(started["listen"].as_str().unwrap());
    for (usage, gate) in [(0.9, 503), (0.1, 200)] {
        disk.fill_to(usage);
        wait_until("the verdict to follow", || http.get("/v1/gate").status == gate);
    }
}

fn closed_pipe() -> std::io::PipeWriter {
    std::io::pipe().unwrap().1
}

#[test]
fn status_tells_the_story_of_a_lock() {
    let Some(disk) = Disk::new(16 << 20) else { return };
    disk.fill_to(0.875);
    let weir = Weir::new().on(&disk).start();
    assert_eq!(weir.verdict("client")["code"], 70);
    weir.write_policy("backoff.wasm", b"not a module");
    weir.wait_for_policy("backoff", "the error", |it| it["last_error"].is_string());
    weir.wait_for_status("the refusal", |status| status["refusals"][0].is_object());

    let story = weir.cli(["status"]).success().says("Nearest its limit").says("critical");
    let story = story.says("14.0 MiB of 13.6 MiB").says("reached").says("usage reached 87.50%");
    assert!(!story.stdout.contains('\x1b'));
    let error = weir.status()["policies"]["backoff"]["last_error"].as_str().unwrap().to_owned();
    story.says(&error);
    let by_address = crate::support::weir(["status", "--json", "--address", weir.address()]);
    assert_eq!(by_address.success().json()["disk"]["locked"], true);
}

#[test]
fn errors_reach_a_program_as_json_with_the_right_exit_code() {
    let error = |args: &[&str], code| weir(args).exits(code).json()["error"].to_string();
    assert!(error(&["--json", "status"], 1).contains("no host answers"));
    assert!(error(&["status", "--json", "--loud"], 2).contains("--loud"));
    assert!(error(&["run", "--json", "--set", "no-value"], 2).contains("KEY=VALUE"));
    assert!(error(&["run", "--json", "--config", "absent.yaml"], 1).contains("absent.yaml"));
    assert!(error(&["run", "--json", "--set", "weir.lisen=:1"], 1).contains("weir.listen"));
    weir(["--help"]).success().says("completions");
}

#[test]
fn bash_completes_commands_and_flags() {
    let script = weir(["completions", "bash"]).success().stdout;
    let ask = r#"COMP_WORDS=(weir run --pol); COMP_CWORD=2; _weir weir --pol run; echo "${COMPREPLY[@]}""#;
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, script + ask).unwrap();
    assert_eq!(run(Command::new("bash").arg(file.path())).success().stdout, "--policy-dir\n");
    for shell in ["zsh", "fish"] {
        weir(["completions", shell]).success().says("policy-dir");
    }
}
