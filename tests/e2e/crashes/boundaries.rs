//! A crash between every two changes that a turn makes to the store.

use std::thread;

use rustix::process::{Signal, kill_process};

use super::scenario::{MODEL_CALLS, Play, Scenario};
use crate::support::served::Served;

const CHANGES: [&str; 10] = [
    "INSERT ON journal",
    "INSERT ON messages",
    "INSERT ON writes",
    "UPDATE OF status ON writes",
    "INSERT ON runs",
    "UPDATE OF lease ON runs",
    "INSERT ON approvals",
    "UPDATE OF status ON approvals",
    "INSERT ON mail",
    "DELETE ON mail",
];
const PLENTY: usize = 1_000_000;

/// A fuse lets the store take so many rows and no more, and the server is killed when it blows. What
/// it had taken by then ends at a boundary, and the next round allows one row less than that.
#[test]
fn a_tree_recovers_from_a_crash_at_every_boundary_of_its_journal() {
    let scenario = Scenario::new(None);
    let (project, store) = (&scenario.project, scenario.project.database());
    store.execute("CREATE TABLE fuse (used INTEGER, most INTEGER); INSERT INTO fuse VALUES (0, 0)");
    for (number, change) in CHANGES.iter().enumerate() {
        let count = "UPDATE fuse SET used = used + 1; refuse('the fuse has blown') FROM fuse WHERE used > most;";
        store.trigger(&format!("fuse{number}"), change, "true", count);
    }
    let set_fuse = |most| store.execute(&format!("UPDATE fuse SET used = 0, most = {most}"));

    let (mut server, mut most, mut crashes) = (Served::start(project), PLENTY, 0);
    loop {
        let (mut play, asked) = (Play::on(format!("t{most}")), scenario.model.requests().len());
        set_fuse(most);
        let Served { mut process, url, .. } = server;
        let pid = process.pid();
        // It hands the process back unreaped, so that its id stays its own.
        let killer = thread::spawn(move || {
            let has_blown = process.says("the fuse has blown");
            process.signal(Signal::KILL);
            (has_blown, process)
        });
        scenario.advance(&mut play, &url);
        kill_process(pid, Signal::KILL).unwrap();
        let (has_blown, process) = killer.join().unwrap();
        crashes += usize::from(has_blown);
        assert_eq!(process.wait().code, None);

        let used: usize = store.column("SELECT used FROM fuse")[0].parse().unwrap();
        set_fuse(PLENTY);
        server = Served::start(project);
        let result = scenario.advance(&mut play, &server.url).expect("it recovers");
        scenario.check(&store, &play, &result);
        // Only the reply that the crash kept from the store is asked for again.
        assert!(scenario.model.requests().len() - asked <= MODEL_CALLS + 1, "at {most}");
        let Some(fewer) = used.checked_sub(1) else { break };
        most = fewer;
    }
    assert!(crashes > 50 && store.count("writes WHERE status = 'unknown'") >= 6, "{crashes}");
}
