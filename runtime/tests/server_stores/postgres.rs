use stormglass_rig::{Kind, Server, deaf_listener};

use crate::{
    assert_pauses, assert_stops, batch, census, claim, claim_in_child, claimed, large, risks,
};

#[test]
fn a_person_can_query_it_while_the_job_runs() {
    let server = Server::start(Kind::Postgres);
    let mut store = claimed(&server.url());
    store.write(&batch(0..3, 9), None).unwrap();
    store.write(&batch(1..2, 10), None).unwrap();
    let query =
        r#"select key, value from "stormglass_Job".counts order by value::text::bigint desc, key"#;
    assert_eq!(server.sql(query), "key 1|10\nkey 0|9\nkey 2|9");

    server.sql(r#"update "stormglass_Job"."stormglass:head" set layout = 2"#);
    assert_stops(claim(&server.url(), "Job"), "layout version 2");
}

#[test]
fn a_role_needs_only_its_schema() {
    let server = Server::start(Kind::Postgres);
    server.sql("create role job login");
    let url = server.url().replace("postgres@", "job@");
    assert_stops(claim(&url, "Job"), "permission denied");
    server.sql(r#"create schema "stormglass_Job" authorization job"#);
    let mut first = claimed(&url);
    first.write(&batch(0..3, 1), None).unwrap();
    assert_eq!(census(&mut claimed(&url)).unwrap(), [(1, 3)]);
    assert_stops(claim(&format!("{url}2"), "Job"), "database \"postgres2\" does not exist");
}

#[test]
fn passwords() {
    let server = Server::new(Kind::Postgres).with("PASSWORD", "a@secret").started();
    let url = |password: &str| server.url().replace('@', &format!("{password}@"));
    claimed(&url(":a%40secret"));
    assert_stops(claim(&url(":wrong-secret"), "Job"), "password");
    assert_stops(claim(&url(""), "Job"), "password");
    for variable in ["STORMGLASS_PASSWORD", "PGPASSWORD"] {
        let output = claim_in_child(&url(""), &[(variable, "a@secret")]);
        assert!(output.contains("claimed"), "{output}");
    }
}

#[test]
fn tls_follows_sslmode() {
    let server = Server::start(Kind::Postgres);
    let url = server.url();
    assert_stops(claim(&format!("{url}?sslmode=require"), "Job"), "does not support TLS");

    let ((certificate, key), (other, _)) =
        (server.certificate("ours"), server.certificate("other"));
    let arguments = format!("-c ssl=on -c ssl_cert_file={certificate} -c ssl_key_file={key}");
    let server = server.with("ARGS", arguments);
    server.run("restart");
    let trusted = format!("sslrootcert={certificate}");
    let by_name = format!("postgres://postgres@wrong.test:{}?hostaddr=127.0.0.1", server.port);
    for url in [
        url.clone(),
        format!("{url}?sslmode=require"),
        format!("{url}?sslmode=verify-full&{trusted}"),
        format!("{by_name}&sslmode=verify-ca&{trusted}"),
    ] {
        let _store = claimed(&url);
        let query = "select bool_and(ssl) from pg_stat_ssl join pg_stat_activity using (pid)
                     where application_name like 'stormglass %'";
        assert_eq!(server.sql(query), "t");
    }
    for url in [
        format!("{url}?sslmode=verify-full"),
        // A host that is not named as loopback is checked by default.
        by_name.clone(),
        format!("{by_name}&{trusted}"),
        format!("{url}?sslmode=require&sslrootcert={other}"),
        format!("{by_name}&sslmode=verify-full&{trusted}"),
    ] {
        assert_stops(claim(&url, "Job"), "certificate");
    }
    for mode in ["require", "verify-ca"] {
        assert_stops(
            claim(&format!("{url}?sslmode={mode}&sslrootcert=system"), "Job"),
            "needs `sslmode=verify-full`",
        );
    }
}

#[test]
fn a_database_that_cannot_hold_every_key_is_refused() {
    let server = Server::start(Kind::Postgres);
    for encoding in ["latin1", "sql_ascii"] {
        let create =
            format!("create database postgres_{encoding} encoding {encoding} template template0");
        server.sql(&create);
    }
    assert_stops(claim(&format!("{}_latin1", server.url()), "Job"), "LATIN1");
    let mut store = claimed(&format!("{}_sql_ascii", server.url()));
    let mut changes = batch(0..1, 1);
    changes[0].records[0].0 = "雨\0".repeat(1000);
    store.write(&changes, None).unwrap();
    assert_eq!(store.scan("counts", None, false).unwrap().records[0].0, changes[0].records[0].0);
}

#[test]
fn commits_are_synchronous_and_fsync_off_is_a_risk() {
    let server = Server::new(Kind::Postgres).with("ARGS", "-c synchronous_commit=off").started();
    assert_eq!(risks(&server.url()), [""; 0]);
    let mut store = claimed(&server.url());
    let probe = r#"alter table "stormglass_Job"."stormglass:head"
                   add check (current_setting('synchronous_commit') = 'on') not valid"#;
    server.sql(probe);
    store.write(&batch(0..1, 1), Some("1")).unwrap();

    let server = server.with("ARGS", "-c fsync=off");
    server.run("restart");
    assert_eq!(risks(&server.url()), ["fsync"]);
}

#[test]
fn the_servers_timeouts_and_limits_pause_the_job() {
    let server = Server::new(Kind::Postgres).with("ARGS", "-c max_prepared_transactions=1");
    server.run("start");
    server.sql(r#"create role job login; create schema "stormglass_Job" authorization job"#);
    let mut store = claimed(&server.url().replace("postgres@", "job@"));
    store.write(&batch(0..3, 1), Some("1")).unwrap();
    // A prepared transaction keeps its lock after its session.
    server.sql(r#"begin; lock "stormglass_Job".counts; prepare transaction 'lock'"#);
    let hang_up =
        "select pg_terminate_backend(pid, 100000) from pg_stat_activity where usename = 'job'";
    server.sql(hang_up);
    assert_pauses(census(&mut store), "");
    for (setting, cause) in [
        ("set lock_timeout = '1s'", "lock timeout"),
        ("set statement_timeout = '1s'", "statement timeout"),
        ("set default_transaction_read_only = on", "read-only"),
        ("connection limit 0", "too many connections"),
    ] {
        server.sql(&format!("alter role job reset all; alter role job {setting}"));
        assert_pauses(store.write(&batch(0..3, 2), Some("2")), cause);
    }
    server.sql("alter role job connection limit -1");
    server.sql("rollback prepared 'lock'");
    assert_eq!(census(&mut store).unwrap(), [(1, 3)]);
    store.write(&batch(0..3, 2), Some("2")).unwrap();
}

/// At 1 GB the server closes the connection, which would pass for an outage without end.
#[test]
fn a_record_over_the_limit_is_refused() {
    let server = Server::start(Kind::Postgres);
    let mut store = claimed(&server.url());
    assert_stops(store.write(&large((256 << 20) + 1), Some("1")), "256 MiB");
    assert_eq!(claim(&server.url(), "Job").unwrap().1, None);
}

#[test]
fn a_host_that_drops_packets_leaves_time_for_the_next() {
    let (server, deaf) = (Server::start(Kind::Postgres), deaf_listener("127.0.0.1:0"));
    let first = deaf.local_addr().unwrap();
    let url = server.url().replace('@', &format!("@{first},{first},{first},"));
    claimed(&url).write(&batch(0..3, 1), Some("1")).unwrap();
    assert_eq!(claim(&server.url(), "Job").unwrap().1.as_deref(), Some("1"));
}

#[test]
fn a_page_of_large_values_is_limited_in_bytes() {
    let server = Server::start(Kind::Postgres);
    let (mut store, mut changes) = (claimed(&server.url()), batch(0..5, 1));
    changes[0]
        .records
        .iter_mut()
        .for_each(|(_, record)| record.clone_from(&large(12 << 20)[0].records[0].1));
    store.write(&changes, None).unwrap();
    assert_eq!(store.scan("counts", None, false).unwrap().records.len(), 3);
    assert_eq!(census(&mut store).unwrap(), [(1, 5)]);
}

/// Older servers lack the setting, so a trigger raises its code.
#[test]
fn a_transaction_that_times_out_pauses_the_job() {
    let server = Server::start(Kind::Postgres);
    let mut store = claimed(&server.url());
    server.sql(
        r#"create function refuse() returns trigger language plpgsql as $$ begin raise 'transaction timeout' using errcode = '25P04'; end $$;
           create trigger refuse before update on "stormglass_Job"."stormglass:head" execute function refuse()"#,
    );
    assert_pauses(store.write(&batch(0..1, 1), Some("1")), "transaction timeout");
}
