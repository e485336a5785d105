use std::process::Command;

use stormglass_rig::{Kind, Server, succeed};

use crate::{assert_stops, batch, census, claim, claim_in_child, claimed};

fn sql(server: &Server, statement: &str) -> String {
    succeed(Command::new("psql").args([&server.url(), "-XAtc", statement]))
}

#[test]
fn a_person_can_query_it_while_the_job_runs() {
    let server = Server::start(Kind::Postgres);
    let mut store = claimed(&server.url());
    store.write(&batch(0..3, 9), None).unwrap();
    store.write(&batch(1..2, 10), None).unwrap();
    let query =
        r#"select key, value from "stormglass_Job".counts order by value::text::bigint desc, key"#;
    assert_eq!(sql(&server, query), "key 1|10\nkey 0|9\nkey 2|9");

    sql(&server, r#"update "stormglass_Job"."stormglass:head" set layout = 2"#);
    assert_stops(claim(&server.url(), "Job"), "layout version 2");
}

#[test]
fn a_role_needs_only_its_schema() {
    let server = Server::start(Kind::Postgres);
    sql(&server, "create role job login");
    let url = server.url().replace("postgres@", "job@");
    assert_stops(claim(&url, "Job"), "permission denied");
    sql(&server, r#"create schema "stormglass_Job" authorization job"#);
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
        assert_eq!(sql(&server, query), "t");
    }
    for url in [
        format!("{url}?sslmode=verify-full"),
        format!("{url}?sslmode=require&sslrootcert={other}"),
        format!("{by_name}&sslmode=verify-full&{trusted}"),
    ] {
        assert_stops(claim(&url, "Job"), "certificate");
    }
}
