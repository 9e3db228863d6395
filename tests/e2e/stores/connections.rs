//! The way to PostgreSQL: passwords, TLS, rights, and connections that break.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use serde_json::json;

use crate::cli::{Crm, batch, puppet};
use crate::crashes::scenario::{MODEL_CALLS, Play, Scenario};
use crate::support::cluster::{Cluster, PASSWORD, SHARED};
use crate::support::latch::Hold;
use crate::support::project::{Output, Project, assert_has};
use crate::support::proxy::Proxy;
use crate::support::served::Served;

fn run_on(store: &str) -> Output {
    puppet("").with_store(store).run("[]")
}

#[test]
fn a_wrong_password_database_or_port_is_named_and_no_password_is_shown() {
    let store = SHARED.fresh_store();
    for (from, to, why) in [
        ("p%40ss", "not-the-word", "password authentication failed"),
        ("/postgres?", "/nowhere?", r#"database "nowhere" does not exist"#),
        (
            &format!(":{}/", SHARED.port)[..],
            &format!(":{}/", Cluster::unused_port())[..],
            "Connection refused",
        ),
    ] {
        let output = run_on(&store.replace(from, to));
        output.exits(1, &["the store in the schema s", "of postgres://127.0.0.1:", why]);
        assert!(!output.stderr.contains("w0rd"), "{}", output.stderr);
    }
}

#[test]
fn the_password_can_come_from_the_environment_and_is_masked_like_any_secret() {
    let store = SHARED.fresh_store().replace(":p%40ss%2Fw0rd%3F", "");
    let project = puppet("").with_variable("PGPASSWORD", PASSWORD).with_variable("BOTHY_STORE", "");
    project.edit("[bots", &format!("store = '{store}'\n[bots"));
    assert_has(project.bothy(&["check"]).answer(), "which all machines must share");
    assert_eq!(
        project.database().count("pg_namespace WHERE nspname = current_setting('search_path')"),
        0
    );
    assert_eq!(
        project.run(json!([["echo", json!(PASSWORD).to_string()]])).json(),
        json!(["[secret]"])
    );
    assert!(!project.path(".bothy/bothy.db").exists());
}

#[test]
fn a_role_that_owns_only_its_schema_is_enough() {
    let admin = puppet("").with_store(&SHARED.fresh_store());
    let schema = admin.store().postgres.unwrap().schema;
    let store = admin.variable("BOTHY_STORE").unwrap().replace("//bothy:", "//humble:");
    admin.database().execute(&format!("CREATE ROLE humble LOGIN PASSWORD '{PASSWORD}'"));
    run_on(&store).exits(1, &["permission denied"]);
    admin.database().execute(&format!("CREATE SCHEMA {schema} AUTHORIZATION humble"));
    run_on(&store).answer();
}

#[test]
fn tls_checks_the_certificate_and_the_name_and_never_gives_way_to_plain_text() {
    let cluster =
        Cluster::make("ssl = on\nssl_cert_file = '../server.pem'\nssl_key_file = '../server.key'");
    let certify = |name: &str, more: &str| {
        let request = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -keyout {name}.key -out {name}.pem {more}"
        );
        cluster.run("openssl", &request.split_whitespace().collect::<Vec<_>>());
    };
    ["ours", "theirs"].iter().for_each(|name| certify(name, ""));
    certify(
        "server",
        "-CA ours.pem -CAkey ours.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    );
    std::fs::write(cluster.path("data/pg_hba.conf"), "hostssl all all 127.0.0.1/32 scram-sha-256")
        .unwrap();
    cluster.control(&["start"]);

    let store = cluster.fresh_store();
    let trusting = |file| format!("{store}&sslrootcert={}", cluster.path(file).display());
    run_on(&trusting("ours.pem")).answer();
    run_on(&(trusting("ours.pem") + "&sslmode=verify-full&channel_binding=require")).answer();
    run_on(&trusting("theirs.pem")).exits(1, &["UnknownIssuer", "`sslrootcert`"]);
    run_on(&trusting("ours.pem").replace("127.0.0.1", "localhost"))
        .exits(1, &["not valid for name"]);
    run_on(&trusting("password")).exits(1, &["holds no PEM certificate"]);
    run_on(&format!("{store}&sslmode=require")).exits(1, &["UnknownIssuer"]);
    run_on(&store).exits(1, &["no encryption"]);
    run_on(&(SHARED.fresh_store() + "&sslmode=require")).exits(1, &["server does not support TLS"]);
}

#[test]
fn a_turn_does_not_notice_connections_that_break_during_its_transactions_and_their_commits() {
    let (seen, cuts) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let counted = cuts.clone();
    let proxy = Proxy::start(&SHARED, Duration::ZERO, move |answer| {
        let has = |tag: &[u8]| answer.windows(tag.len()).any(|window| window == tag);
        // In turn the answer to a commit, and one to a change that the commit may or may not follow.
        let tag: &[u8] = [&b"COMMIT\0"[..], b"INSERT 0 1\0"][counted.load(SeqCst) % 2];
        let cuts = has(tag) && seen.fetch_add(1, SeqCst) % 13 == 12;
        counted.fetch_add(cuts.into(), SeqCst);
        cuts
    });
    let scenario = Scenario::new(Some(&SHARED.fresh_store()));
    let store = proxy.instead(&SHARED, &scenario.project.variable("BOTHY_STORE").unwrap());
    let behind_proxy = Project::new(scenario.project.read("bothy.toml")).with_store(&store);
    let server = Served::start(&behind_proxy);
    let direct = scenario.project.database();
    for number in 0..3 {
        let mut play = Play::on(format!("t{number}"));
        let result = scenario.advance(&mut play, &server.url).expect("no request fails");
        scenario.check(&direct, &play, &result);
    }
    assert_eq!(
        (direct.count("writes WHERE status != 'ok'"), scenario.model.requests().len()),
        (0, 3 * MODEL_CALLS)
    );
    assert!(cuts.load(SeqCst) > 10, "{cuts:?}");
}

#[test]
fn a_backup_moves_a_parked_run_from_sqlite_to_postgresql_and_back() {
    let crm = Crm::start();
    let project = crm.puppet("").with_store("first");
    project.run(json!([batch(&["pay a"]), batch(&["pay b"]), ["count", "thread"]])).waits();
    let move_to = |project: Project, store: &str, backup| {
        project.allow();
        project.bothy(&["backup", backup]).answer();
        let project = project.with_store(store);
        assert_has(
            project.bothy(&["restore", backup, "--resume"]).answer(),
            "1 unfinished run can go on",
        );
        project
    };
    let project = move_to(project, &SHARED.fresh_store(), "there");
    project.resume().waits();
    let project = move_to(project, "last", "back");
    assert_eq!(project.resume().json(), json!([[["ok", "pay a"]], [["ok", "pay b"]], 1]));
    assert_eq!(crm.calls(), ["pay a", "pay b"]);
}

#[test]
fn a_connection_that_goes_silent_is_replaced() {
    let (hold, is_armed) = (Hold::default(), Arc::new(AtomicBool::new(false)));
    let (held, armed) = (hold.clone(), is_armed.clone());
    let proxy = Proxy::start(&SHARED, Duration::ZERO, move |_| {
        armed.swap(false, SeqCst).then(|| held.enter()).is_some()
    });
    let project = puppet("").with_store(&proxy.instead(&SHARED, &SHARED.fresh_store()));
    let server = Served::start(&project);
    is_armed.store(true, SeqCst);
    assert_eq!(server.get("/api/approvals"), json!({"approvals": []}));
    hold.arrived.wait_for(1);
    hold.release();
}
